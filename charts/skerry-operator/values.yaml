# The operator's image. Clusters whose spec names no image run it too.
image:
  repository: skerry
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's pod alone. A SearchCluster has its own spec.imagePullSecrets.
imagePullSecrets: []

# The DNS domain of the Kubernetes cluster, for the names in certificates.
clusterDomain: cluster.local

# Which messages to log, such as "debug" or "info,kube=debug".
logLevel: info

resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 512Mi

nodeSelector: {}
tolerations: []
affinity: {}
