image:
  repository: headrace # Where you pushed the image.
  tag: "" # By default the chart's appVersion.
  pullSecrets: []

replicas: 2 # Unless autoscaling is enabled.
gpus: 1 # For each replica. With 0 it serves on the CPU.

# The memory limit has to hold server.hostMemory, gRPC's buffers, up to 1 GiB of pinned memory for
# each GPU, and CUDA itself.
resources:
  requests: { cpu: "4", memory: 20Gi }
  limits: { memory: 20Gi }

server:
  hostMemory: 8GiB
  # The pod's termination grace period follows from these three.
  timeLimitSeconds: 600
  drainDelaySeconds: 5
  drainGraceSeconds: 10
  # Any other flag, as its variable: { HEADRACE_LEASE_SECONDS: 60 }.
  env: {}

tls:
  enabled: true
  # A Secret with tls.crt and tls.key. By default the chart makes one, with its own authority.
  existingSecret: ""
  # Admits only clients whose certificate is signed by that Secret's ca.crt. The probes present
  # tls.crt, which must then be valid for client authentication too.
  requireClientCerts: false

tokens:
  enabled: true
  # A Secret whose key `tokens` has a name and a token on each line. By default the chart makes one.
  existingSecret: ""

# Must be true to serve without TLS, or with neither tokens nor client certificates.
insecure: false

networkPolicy:
  enabled: true
  # NetworkPolicy peers: who may call, and who may scrape. An empty list admits nobody.
  clients:
    - podSelector: {}
  scrapers:
    - namespaceSelector:
        matchLabels: { kubernetes.io/metadata.name: monitoring }

# Needs the Prometheus Operator.
monitoring:
  enabled: false
  labels: {} # Those by which your Prometheus selects monitors and rules.
  rules: "" # --set-file monitoring.rules=deploy/prometheus/alerts.yml

# Needs the metric that ../prometheus-adapter.yaml defines.
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 8
  queueSeconds: 20m # The mean wait for a stream to aim at, as a quantity: 20m is 20 ms.
  scaleDownSeconds: 1800 # A replica that goes takes its stored data along.

runtimeClassName: ""
nodeSelector: {}
tolerations:
  - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
affinity: {}
