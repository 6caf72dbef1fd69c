# Three pods that each do everything.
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
