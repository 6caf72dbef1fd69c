# Small enough for a developer's cluster. The resources may be applied in any order.
apiVersion: skerry.dev/v1alpha1
kind: SearchIndex
metadata:
  name: products
spec:
  cluster: shop
  primaries: 1
  replicas: 0
  mappings:
    properties:
      name: {type: text}
      price: {type: double}
---
apiVersion: skerry.dev/v1alpha1
kind: SearchCluster
metadata:
  name: shop
spec:
  nodePools:
    - name: data
      replicas: 1
      storage:
        size: 1Gi
