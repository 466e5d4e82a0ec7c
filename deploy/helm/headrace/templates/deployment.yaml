{{- if and .Values.tls.requireClientCerts (not .Values.tls.existingSecret) }}
{{- fail "tls.requireClientCerts needs tls.existingSecret: the chart keeps no key to sign clients with" }}
{{- end }}
{{- $guarded := and .Values.tls.enabled (or .Values.tokens.enabled .Values.tls.requireClientCerts) }}
{{- if not (or $guarded .Values.insecure) }}
{{- fail "the server needs tls.enabled and either tokens.enabled or tls.requireClientCerts, or else insecure=true" }}
{{- end }}
{{- $resources := deepCopy .Values.resources }}
{{- if int .Values.gpus }}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" (int .Values.gpus))) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "headrace.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    # An old pod may go first, since a new one may have to wait for its GPU.
    rollingUpdate: { maxSurge: 1, maxUnavailable: 1 }
  selector:
    matchLabels: {{- include "headrace.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "headrace.labels" . | nindent 8 }}
    spec:
      {{- $env := mergeOverwrite (include "headrace.env" . | fromYaml) .Values.server.env }}
      {{- with $env }}
      # The longest drain: the delay, accepted calls, the grace, and downloads that began in it.
      terminationGracePeriodSeconds: {{ add .HEADRACE_DRAIN_DELAY_SECONDS .HEADRACE_TIME_LIMIT_SECONDS .HEADRACE_DRAIN_GRACE_SECONDS .HEADRACE_TIME_LIMIT_SECONDS 5 }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false # They would be HEADRACE_* variables.
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "headrace.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: headrace
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          env:
            {{- range $name, $value := $env }}
            - { name: {{ $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }} }
            {{- end }}
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: metrics, containerPort: 9464 }
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          startupProbe: {{- include "headrace.probe" . | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe: {{- include "headrace.probe" . | nindent 12 }}
            periodSeconds: 5
          # Patient, because a restart loses all stored data.
          livenessProbe: {{- include "headrace.probe" . | nindent 12 }}
            periodSeconds: 20
            failureThreshold: 6
          volumeMounts:
            {{- if .Values.tls.enabled }}
            - { name: tls, mountPath: /etc/headrace/tls, readOnly: true }
            {{- end }}
            {{- if .Values.tokens.enabled }}
            - { name: tokens, mountPath: /etc/headrace/tokens, readOnly: true }
            {{- end }}
      volumes:
        {{- if .Values.tls.enabled }}
        - name: tls
          secret: { secretName: {{ include "headrace.tlsSecret" . }}, defaultMode: 0440 }
        {{- end }}
        {{- if .Values.tokens.enabled }}
        - name: tokens
          secret: { secretName: {{ include "headrace.tokenSecret" . }}, defaultMode: 0440 }
        {{- end }}
