{{- range $port, $service := dict "osb" .Values.service "admin" .Values.adminService }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "osbproxy.name" $ }}{{ if eq $port "admin" }}-admin{{ end }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "osbproxy.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $port }}
  {{- with $service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector:
    {{- include "osbproxy.selector" $ | nindent 4 }}
  ports:
    - {name: {{ $port }}, port: {{ $service.port }}, targetPort: {{ $port }}}
{{- end }}
