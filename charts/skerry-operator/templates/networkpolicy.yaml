{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "skerry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skerry.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "skerry.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.scrapers }}
  ingress:
    - ports: [{port: 8080}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- range .Values.networkPolicy.clusterNamespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "skerry.name" $ }}-clusters
  namespace: {{ . | quote }}
  labels:
    {{- include "skerry.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchExpressions: [{key: skerry.dev/cluster, operator: Exists}]
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9300}]
      from:
        - podSelector:
            matchExpressions: [{key: skerry.dev/cluster, operator: Exists}]
    - ports: [{port: 9200}, {port: 9400}]
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}
          podSelector:
            matchLabels:
              {{- include "skerry.selector" $ | nindent 14 }}
        {{- with $.Values.networkPolicy.clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
