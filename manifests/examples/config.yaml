# A template for logs, and a user who may touch nothing else. Give the user a password first:
#   kubectl create secret generic shipper --from-literal=password="$(openssl rand -hex 16)"
apiVersion: skerry.dev/v1alpha1
kind: SearchConfig
metadata:
  name: logs
spec:
  cluster: demo
  componentTemplates:
    timestamped:
      template:
        mappings:
          properties:
            "@timestamp": {type: date}
  indexTemplates:
    logs:
      index_patterns: [logs-*]
      composed_of: [timestamped]
      template:
        settings: {number_of_shards: 2}
  roles:
    logs-writer:
      indices:
        - names: [logs-*]
          privileges: [read, write, create_index]
  users:
    shipper:
      passwordSecretRef: {name: shipper}
      roles: [logs-writer]
