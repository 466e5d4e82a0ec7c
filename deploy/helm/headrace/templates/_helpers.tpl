{{/* Short enough for the suffixes that the Secrets add. */}}
{{- define "headrace.name" -}}
{{- $name := ternary .Release.Name (printf "%s-headrace" .Release.Name) (contains "headrace" .Release.Name) -}}
{{- $name | trunc 56 | trimSuffix "-" -}}
{{- end -}}

{{- define "headrace.selector" -}}
app.kubernetes.io/name: headrace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "headrace.labels" -}}
{{ include "headrace.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "headrace.metadata" -}}
name: {{ include "headrace.name" . }}
labels: {{- include "headrace.labels" . | nindent 2 }}
{{- end -}}

{{- define "headrace.tlsSecret" -}}
{{- .Values.tls.existingSecret | default (printf "%s-tls" (include "headrace.name" .)) -}}
{{- end -}}

{{- define "headrace.tokenSecret" -}}
{{- .Values.tokens.existingSecret | default (printf "%s-tokens" (include "headrace.name" .)) -}}
{{- end -}}

{{/* Both kinds open a new connection and ask gRPC's health service. The kubelet's own has no TLS. */}}
{{- define "headrace.probe" -}}
{{- if .Values.tls.enabled -}}
exec: { command: [headrace-server, --probe] }
{{- else -}}
grpc: { port: 50051 }
{{- end }}
timeoutSeconds: 5
{{- end -}}

{{/* The server's variables, as a map. */}}
{{- define "headrace.env" -}}
HEADRACE_LOG_FORMAT: json
HEADRACE_HOST_MEMORY: {{ .Values.server.hostMemory | quote }}
HEADRACE_TIME_LIMIT_SECONDS: {{ int .Values.server.timeLimitSeconds | quote }}
HEADRACE_DRAIN_DELAY_SECONDS: {{ int .Values.server.drainDelaySeconds | quote }}
HEADRACE_DRAIN_GRACE_SECONDS: {{ int .Values.server.drainGraceSeconds | quote }}
{{- /* Named, so that a pod whose GPUs did not arrive fails instead of serving on the CPU. */}}
{{- $devices := list }}
{{- range until (int .Values.gpus) }}{{ $devices = append $devices (printf "cuda:%d" .) }}{{ end }}
HEADRACE_DEVICES: {{ join "," $devices | default "cpu" | quote }}
{{- if .Values.tls.enabled }}
HEADRACE_TLS_CERT: /etc/headrace/tls/tls.crt
HEADRACE_TLS_KEY: /etc/headrace/tls/tls.key
{{- if .Values.tls.requireClientCerts }}
HEADRACE_TLS_CLIENT_CA: /etc/headrace/tls/ca.crt
{{- end }}
{{- end }}
{{- if .Values.tokens.enabled }}
HEADRACE_TOKEN_FILE: /etc/headrace/tokens/tokens
{{- end }}
{{- if .Values.insecure }}
HEADRACE_INSECURE: "true"
{{- end }}
{{- end -}}
