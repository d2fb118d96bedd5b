{{/* The limit leaves room for "-admin" in a name of 63 characters. */}}
{{- define "osbproxy.name" -}}
{{- ternary .Release.Name (printf "%s-osbproxy" .Release.Name) (contains "osbproxy" .Release.Name) | trunc 57 | trimSuffix "-" -}}
{{- end }}

{{- define "osbproxy.selector" -}}
app.kubernetes.io/name: osbproxy
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "osbproxy.labels" -}}
{{ include "osbproxy.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "osbproxy.metadata" -}}
name: {{ include "osbproxy.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "osbproxy.labels" . | nindent 2 }}
{{- end }}

{{- define "osbproxy.scheme" -}}
{{- if .Values.tlsSecret }}https{{ else }}http{{ end -}}
{{- end }}
