apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "skerry.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "skerry.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "skerry.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "skerry.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "skerry.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | toString | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [skerry-operator]
          env:
            - name: SKERRY_POD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: SKERRY_LEASE
              value: {{ include "skerry.name" . }}
            - name: SKERRY_MONITORING
              value: 0.0.0.0:8080
            {{- with .Values.watchNamespace }}
            - name: SKERRY_WATCH_NAMESPACE
              value: {{ . | quote }}
            {{- end }}
            - name: SKERRY_CLUSTER_DOMAIN
              value: {{ .Values.clusterDomain | quote }}
            - name: SKERRY_LOG
              value: {{ .Values.logLevel | quote }}
            {{- if ne .Values.logFormat "text" }}
            - name: SKERRY_LOG_FORMAT
              value: {{ .Values.logFormat }}
            {{- end }}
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
            {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
