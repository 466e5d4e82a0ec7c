{{- if .Values.monitoring.enabled }}
{{- $labels := merge (include "headrace.labels" . | fromYaml) .Values.monitoring.labels }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "headrace.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name # The alerts expect the job "headrace".
  selector:
    matchLabels: {{- include "headrace.selector" . | nindent 6 }}
  endpoints:
    - { port: metrics, interval: 15s }
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "headrace.name" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Values.monitoring.rules | nindent 2 }}
{{- end }}
{{- end }}
