# A pool for each job. Masters need no quorum, so two are enough: one leads and one stands by.
apiVersion: skerry.dev/v1alpha1
kind: SearchCluster
metadata:
  name: pools
spec:
  nodePools:
    - name: masters
      replicas: 2
      roles: [master]
      storage:
        size: 1Gi
    - name: hot
      replicas: 2
      roles: [data, ingest]
      tier: hot
      storage:
        size: 20Gi
      resources:
        requests: {cpu: 250m, memory: 1Gi}
        limits: {memory: 1Gi}
    - name: warm
      replicas: 2
      roles: [data]
      tier: warm
      storage:
        size: 100Gi
      podTemplate:
        spec:
          tolerations:
            - {key: example.com/slow-disks, operator: Exists}
    - name: front
      replicas: 1
      roles: []
