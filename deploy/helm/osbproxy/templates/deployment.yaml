{{- $scheme := include "osbproxy.scheme" . | upper }}
{{- $shutdown := .Values.shutdown }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "osbproxy.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "osbproxy.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "osbproxy.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # Links to a Service named osbproxy would be OSBPROXY_* variables, which the proxy reads as flags.
      enableServiceLinks: false
      # The last ten seconds are for background work to end.
      terminationGracePeriodSeconds: {{ add $shutdown.delaySeconds $shutdown.timeoutSeconds 10 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "osbproxy.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      containers:
        - name: osbproxy
          image: "{{ required "image.repository is empty: build the Dockerfile, push the image, and name it here" .Values.image.repository }}:{{ required "image.tag is empty: give the tag that you pushed" .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --config=/etc/osbproxy/config/osbproxy.yaml
            - --listen=:8080
            - --admin-listen=:8081
            - --log-level={{ .Values.logLevel }}
            - --log-format={{ .Values.logFormat }}
            - --history-retention={{ .Values.historyRetention }}
            - --shutdown-timeout={{ int $shutdown.timeoutSeconds }}s
            {{- if .Values.viewerToken }}
            - --viewer-token-file=/etc/osbproxy/secrets/viewer-token
            {{- end }}
            {{- if .Values.tlsSecret }}
            - --tls-cert=/etc/osbproxy/tls/tls.crt
            - --tls-key=/etc/osbproxy/tls/tls.key
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          # These are variables so that commands run with kubectl exec have them too.
          env:
            - {name: OSBPROXY_DATABASE_URL_FILE, value: /etc/osbproxy/secrets/database-url}
            - {name: OSBPROXY_ENCRYPTION_KEY_FILE, value: /etc/osbproxy/secrets/encryption-key}
            - {name: OSBPROXY_ADMIN_TOKEN_FILE, value: /etc/osbproxy/secrets/admin-token}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: osb, containerPort: 8080}
            - {name: admin, containerPort: 8081}
          # A start may wait for a migration.
          startupProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: {{ int $shutdown.delaySeconds }}}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          # Whole folders: a file mounted by subPath is never updated.
          volumeMounts:
            - {name: config, mountPath: /etc/osbproxy/config, readOnly: true}
            - {name: secrets, mountPath: /etc/osbproxy/secrets, readOnly: true}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/osbproxy/tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "osbproxy.name" . }}
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              {{- range .Values.existingSecrets }}
              - secret: {name: {{ quote . }}}
              {{- end }}
        {{- with .Values.tlsSecret }}
        - name: tls
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret: {name: {{ quote . }}}
        {{- end }}
