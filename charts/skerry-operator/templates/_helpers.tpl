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
