apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "skerry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skerry.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "skerry.name" . }}
  labels:
    {{- include "skerry.labels" . | nindent 4 }}
rules:
  - apiGroups: [skerry.dev]
    resources: [searchclusters]
    verbs: [get, list, watch]
  - apiGroups: [skerry.dev]
    resources: [searchclusters/status]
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
  # To report on pods, and to label each with the zone of its node.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
  # To keep a cluster off the volumes of another.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
  # Only to be granted to a cluster's pods: Kubernetes lets no one grant what they lack.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [update]
  - apiGroups: [skerry.dev]
    resources: [searchstates]
    verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "skerry.name" . }}
  labels:
    {{- include "skerry.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "skerry.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "skerry.name" . }}
    namespace: {{ .Release.Namespace | quote }}
