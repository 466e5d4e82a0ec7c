apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "headrace.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "headrace.selector" . | nindent 6 }}
