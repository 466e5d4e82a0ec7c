{{- if .Values.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "headrace.metadata" . | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "headrace.name" . }} }
  {{- with .Values.autoscaling }}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Pods
      pods:
        metric: { name: headrace_queue_seconds }
        target: { type: AverageValue, averageValue: {{ quote .queueSeconds }} }
  behavior:
    # Queue time grows far faster than load, so its size says little about how many to add.
    scaleUp:
      policies: [{ type: Pods, value: 1, periodSeconds: 60 }]
    scaleDown:
      stabilizationWindowSeconds: {{ .scaleDownSeconds }}
      policies: [{ type: Pods, value: 1, periodSeconds: 300 }]
  {{- end }}
{{- end }}
