# Required: build the Dockerfile and push it to a registry of yours.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 3

# Required: the configuration, as YAML here or as text (--set-file config=osbproxy.yaml).
# Running replicas take up a change; no pod restarts.
config: null
# Files that the configuration names, such as schemas, as name: text.
files: {}

# Secrets that you have made. Each of their keys becomes a file, which the configuration
# names as ../secrets/KEY. Between them they hold database-url, encryption-key and admin-token.
existingSecrets: [osbproxy]
# Whether they also hold viewer-token.
viewerToken: false
# A kubernetes.io/tls Secret, for HTTPS on both ports.
tlsSecret: ""

logLevel: info
logFormat: json
historyRetention: 90d
shutdown:
  # A stopping pod serves this much longer, while its address is taken out of the Service.
  delaySeconds: 5
  # Then requests in flight have this long. Keep it above the longest upstream timeout.
  timeoutSeconds: 60
extraArgs: []
extraEnv: []

# For platforms.
service:
  type: ClusterIP
  port: 8080
  annotations: {}
# For operators: the admin API, the console and the metrics.
adminService:
  type: ClusterIP
  port: 8081
  annotations: {}

# Both need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # With tlsSecret: how Prometheus checks the certificate.
  tlsConfig: {}
prometheusRule:
  enabled: false
  labels: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  # The Secrets' files are readable by this group only.
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# Replicas are spread over these node labels, where the cluster allows it.
spreadOver: [topology.kubernetes.io/zone, kubernetes.io/hostname]
