# Generated from charts/skerry-operator by the e2e tests, with UPDATE_GENERATED=1.
---
# Source: skerry-operator/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: skerry-operator
  namespace: "skerry-system"
  labels:
    app.kubernetes.io/name: skerry-operator
    app.kubernetes.io/instance: "skerry"
    app.kubernetes.io/version: "0.1.0"
---
# Source: skerry-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skerry-operator
  labels:
    app.kubernetes.io/name: skerry-operator
    app.kubernetes.io/instance: "skerry"
    app.kubernetes.io/version: "0.1.0"
rules:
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
---
# Source: skerry-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skerry-operator-skerry-system-nodes
  labels:
    app.kubernetes.io/name: skerry-operator
    app.kubernetes.io/instance: "skerry"
    app.kubernetes.io/version: "0.1.0"
rules:
  # To learn the zone of a pod.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
# Source: skerry-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skerry-operator
  labels:
    app.kubernetes.io/name: skerry-operator
    app.kubernetes.io/instance: "skerry"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: skerry-operator
subjects:
  - kind: ServiceAccount
    name: skerry-operator
    namespace: "skerry-system"
---
# Source: skerry-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skerry-operator-skerry-system-nodes
  labels:
    app.kubernetes.io/name: skerry-operator
    app.kubernetes.io/instance: "skerry"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: skerry-operator-skerry-system-nodes
subjects:
  - kind: ServiceAccount
    name: skerry-operator
    namespace: "skerry-system"

---
# Source: skerry-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skerry-operator-own
  namespace: "skerry-system"
  labels:
    app.kubernetes.io/name: skerry-operator
    app.kubernetes.io/instance: "skerry"
    app.kubernetes.io/version: "0.1.0"
rules:
  # The election of a leader. RBAC cannot limit create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [skerry-operator]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # To learn its own image.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
---
# Source: skerry-operator/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: skerry-operator-own
  namespace: "skerry-system"
  labels:
    app.kubernetes.io/name: skerry-operator
    app.kubernetes.io/instance: "skerry"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: skerry-operator-own
subjects:
  - kind: ServiceAccount
    name: skerry-operator
    namespace: "skerry-system"
---
# Source: skerry-operator/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: skerry-operator
  namespace: "skerry-system"
  labels:
    app.kubernetes.io/name: skerry-operator
    app.kubernetes.io/instance: "skerry"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: skerry-operator
      app.kubernetes.io/instance: "skerry"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: skerry-operator
        app.kubernetes.io/instance: "skerry"
        app.kubernetes.io/version: "0.1.0"
    spec:
      serviceAccountName: skerry-operator
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "skerry:0.1.0"
          imagePullPolicy: IfNotPresent
          command: [skerry-operator]
          env:
            - name: SKERRY_POD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: SKERRY_LEASE
              value: skerry-operator
            - name: SKERRY_MONITORING
              value: 0.0.0.0:8080
            - name: SKERRY_CLUSTER_DOMAIN
              value: "cluster.local"
            - name: SKERRY_LOG
              value: "info"
          ports:
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 10m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
