apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: {kind: SearchCluster, name: shop}
    patch: |
      - {op: replace, path: /spec/nodePools/0/replicas, value: 3}
      - {op: replace, path: /spec/nodePools/0/storage/size, value: 100Gi}
      - {op: add, path: /spec/nodePools/0/resources, value: {requests: {cpu: 2, memory: 4Gi}}}
  - target: {kind: SearchIndex, name: products}
    patch: |
      - {op: replace, path: /spec/primaries, value: 3}
      - {op: replace, path: /spec/replicas, value: 1}
