{{- define "skerry.clusterRules" }}
- apiGroups: [skerry.dev]
  resources: [searchclusters, searchindices, searchconfigs]
  verbs: [get, list, watch]
# The last two are for finalizers.
- apiGroups: [skerry.dev]
  resources: [searchclusters/status, searchindices/status, searchconfigs/status, searchindices, searchconfigs]
  verbs: [patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# The objects of a cluster. Server-side apply needs both create and patch.
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [secrets, serviceaccounts, services]
  verbs: [get, create, patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, create, patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, patch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, create, patch]
# To label pods with their zones, and to replace them.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# To expand volumes, and to delete those of drained pods.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list, patch, delete]
# Only to be granted to a cluster's pods: Kubernetes lets no one grant what they lack.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [list, watch, update]
- apiGroups: [skerry.dev]
  resources: [searchstates]
  verbs: [get, list, create, update, delete]
{{- end }}

{{- define "skerry.ownRules" }}
# The election of a leader. RBAC cannot limit create by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "skerry.name" . }}]
  verbs: [get, update]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
# To learn its own image.
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
{{- end }}

{{- define "skerry.nodeRules" }}
# To learn the zone of a pod.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "skerry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skerry.labels" . | nindent 4 }}
{{ include "skerry.grant" (dict "root" . "suffix" "" "namespace" .Values.watchNamespace "rules" "skerry.clusterRules") }}
{{ include "skerry.grant" (dict "root" . "suffix" "-own" "namespace" .Release.Namespace "rules" "skerry.ownRules") }}
{{- if .Values.readNodes }}
{{ include "skerry.grant" (dict "root" . "suffix" (printf "-%s-nodes" .Release.Namespace) "namespace" "" "rules" "skerry.nodeRules") }}
{{- end }}
