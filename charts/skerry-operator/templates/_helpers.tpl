{{- define "skerry.name" -}}
{{ printf "%s-operator" (trimSuffix "-operator" .Release.Name) }}
{{- end }}

{{- define "skerry.selector" -}}
app.kubernetes.io/name: skerry-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "skerry.labels" -}}
{{ include "skerry.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* A role with these rules, bound to the operator: in one namespace, or with none in all. */}}
{{- define "skerry.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $name := printf "%s%s" (include "skerry.name" .root) .suffix -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "skerry.grantMetadata" (merge (dict "name" $name) .) }}
rules:
  {{- include .rules .root | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "skerry.grantMetadata" (merge (dict "name" $name) .) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "skerry.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "skerry.grantMetadata" -}}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "skerry.labels" .root | nindent 4 }}
{{- end }}
