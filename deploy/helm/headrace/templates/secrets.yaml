{{- /* Each is made once. An upgrade finds it in the cluster and keeps it. */}}
{{- if and .Values.tls.enabled (not .Values.tls.existingSecret) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "headrace.tlsSecret" . }}
  labels: {{- include "headrace.labels" . | nindent 4 }}
type: kubernetes.io/tls
data:
  {{- with lookup "v1" "Secret" .Release.Namespace (include "headrace.tlsSecret" .) }}
  {{- toYaml .data | nindent 2 }}
  {{- else }}
  {{- $name := include "headrace.name" . }}
  {{- $host := printf "%s.%s" $name .Release.Namespace }}
  {{- $hosts := list $name $host (printf "%s.svc" $host) (printf "%s.svc.cluster.local" $host) "localhost" }}
  {{- $authority := genCA (printf "%s-ca" $name) 3650 }}
  {{- $server := genSignedCert $name (list "127.0.0.1") $hosts 3650 $authority }}
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ b64enc $server.Cert }}
  tls.key: {{ b64enc $server.Key }}
  {{- end }}
{{- end }}
{{- if and .Values.tokens.enabled (not .Values.tokens.existingSecret) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "headrace.tokenSecret" . }}
  labels: {{- include "headrace.labels" . | nindent 4 }}
data:
  {{- with lookup "v1" "Secret" .Release.Namespace (include "headrace.tokenSecret" .) }}
  {{- toYaml .data | nindent 2 }}
  {{- else }}
  tokens: {{ printf "default %s\n" (randAlphaNum 40) | b64enc }}
  {{- end }}
{{- end }}
