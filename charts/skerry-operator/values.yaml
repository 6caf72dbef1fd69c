# The operator's image. Clusters whose spec names no image run it too.
image:
  repository: skerry
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# For the operator's pod alone. A SearchCluster has its own spec.imagePullSecrets.
imagePullSecrets: []

# The operator's pods elect a leader, and the others stand by. Clusters serve and fail over without any.
replicas: 1

# The only namespace to serve, which also confines the operator's permissions to it. Empty serves all.
watchNamespace: ""

# Whether the operator may read Kubernetes nodes, which needs a ClusterRole. Without that, pods know no zone.
readNodes: true

# The DNS domain of the Kubernetes cluster, for the names in certificates.
clusterDomain: cluster.local

# Which messages to log, such as "debug" or "info,kube=debug".
logLevel: info
# text, or json for one object on each line.
logFormat: text

resources:
  requests:
    cpu: 10m
    memory: 64Mi
  limits:
    memory: 512Mi

networkPolicy:
  enabled: false
  # Who may scrape the operator's /metrics, as NetworkPolicy peers. Nothing else may reach its pods.
  scrapers: []
  # The namespaces whose Skerry pods get a policy too: port 9300 is then open only to Skerry pods of that namespace.
  clusterNamespaces: []
  # Who may reach ports 9200 and 9400 of those pods, besides the operator. The default is their own namespace.
  clients:
    - podSelector: {}

monitoring:
  # Labels for the objects below, by which Prometheus chooses its own.
  labels: {}
  # A ServiceMonitor for each SearchCluster listed. It needs the Prometheus operator. The Secret, in the cluster's
  # namespace, has the username and password of a user with the cluster privilege "monitor".
  #   - {namespace: shop, cluster: demo, credentialsSecret: demo-prometheus, interval: 30s}
  serviceMonitors: []
  # A PrometheusRule with alerts on those clusters.
  alerts: false
  dashboard:
    # A ConfigMap with a Grafana dashboard, labelled for Grafana's sidecar.
    enabled: false
    labels:
      grafana_dashboard: "1"

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
