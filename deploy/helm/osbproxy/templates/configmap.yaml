{{- $config := .Values.config }}
{{- if not $config }}
{{- fail "config is empty: list your brokers under config, or give --set-file config=osbproxy.yaml" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "osbproxy.metadata" . | nindent 2 }}
data:
  {{- $text := kindIs "string" $config | ternary $config (toYaml $config) }}
  {{- merge (dict "osbproxy.yaml" $text) .Values.files | toYaml | nindent 2 }}
