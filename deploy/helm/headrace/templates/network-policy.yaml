{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "headrace.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "headrace.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress] # The server calls nobody.
  ingress:
    {{- with .Values.networkPolicy.clients }}
    - ports: [{ port: grpc }]
      from: {{ toJson . }}
    {{- end }}
    {{- with .Values.networkPolicy.scrapers }}
    - ports: [{ port: metrics }]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
