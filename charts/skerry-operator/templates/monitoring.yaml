{{- $labels := merge (include "skerry.labels" . | fromYaml) .Values.monitoring.labels }}
{{- range .Values.monitoring.serviceMonitors }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ printf "%s-nodes" .cluster | quote }}
  namespace: {{ .namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      skerry.dev/cluster: {{ .cluster | quote }}
  endpoints:
    - port: https
      scheme: https
      path: /_skerry/metrics
      interval: {{ .interval | default "30s" }}
      basicAuth:
        username: {name: {{ .credentialsSecret | quote }}, key: username}
        password: {name: {{ .credentialsSecret | quote }}, key: password}
      tlsConfig:
        # For this name a node shows the operator's certificate, even if the cluster has one of its own.
        serverName: {{ printf "%s.transport.skerry.internal" .cluster | quote }}
        ca:
          secret: {name: {{ printf "%s-tls" .cluster | quote }}, key: ca.crt}
      relabelings:
        # Of the cluster's two Services, only the headless one has every node.
        - action: keep
          sourceLabels: [__meta_kubernetes_service_name]
          regex: {{ printf "%s-nodes" .cluster | quote }}
        - action: replace
          targetLabel: search_cluster
          replacement: {{ .cluster | quote }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "skerry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml $labels | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "skerry.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- toYaml (merge (dict) $labels .Values.monitoring.dashboard.labels) | nindent 4 }}
data:
  skerry.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
