# Each pod of the application `web` has a read-only copy of `articles` beside it, and searches it over localhost.
#   kubectl create secret generic web --from-literal=password="$(openssl rand -hex 16)"
#   kubectl apply -f manifests/examples/index.yaml -f manifests/examples/sidecar.yaml
#   kubectl logs -f demo-web-0
apiVersion: skerry.dev/v1alpha1
kind: SearchCluster
metadata:
  name: demo
spec:
  nodePools:
    - name: data
      replicas: 3
      storage:
        size: 1Gi
    - name: web
      replicas: 1
      roles: [search]
      searchIndices: [articles]
      podTemplate:
        spec:
          containers:
            - name: web
              image: curlimages/curl:8.11.1
              command: [sh, -c]
              args:
                - |
                  trap exit TERM
                  while sleep 1; do
                    curl -sS --cacert /trust/ca.crt -u "web:$PASSWORD" -w '\n' \
                      --json '{"query": {"match": {"body": "sidecar"}}}' \
                      'https://localhost:9200/articles/_search?preference=_only_local'
                  done
              env:
                - name: PASSWORD
                  valueFrom:
                    secretKeyRef: {name: web, key: password}
              volumeMounts:
                - {name: trust, mountPath: /trust, readOnly: true}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
          volumes:
            # The authority's certificate alone, without the administrator's password.
            - name: trust
              secret:
                secretName: demo-admin
                items: [{key: ca.crt, path: ca.crt}]
---
apiVersion: skerry.dev/v1alpha1
kind: SearchConfig
metadata:
  name: web
spec:
  cluster: demo
  roles:
    articles-reader:
      indices:
        - names: [articles]
          privileges: [read]
  users:
    web:
      passwordSecretRef: {name: web}
      roles: [articles-reader]
