# Every part decides and records, and changes nothing.
dryRun: false

image:
  repository: localhost/plimsoll
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

daemon:
  # Off where the nodes run the Debian package.
  enabled: true
  # Keys of plimsolld's configuration file. Running daemons take up a change.
  config: {}
  # On the node. For k3s: /run/k3s/containerd/containerd.sock
  runtimeSocket: /run/containerd/containerd.sock
  # A limit would make the daemon wait for reclaim or for CPU just when it is needed, so there is none.
  resources:
    requests: {cpu: 20m, memory: 48Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  podAnnotations: {}

aggregator:
  # Without it there are no VPAs, dashboard or soft evictions.
  enabled: true
  # Keys of plimsoll-aggregator's configuration file.
  config: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  persistence:
    # Without it, history ends with the pod.
    enabled: true
    # Allow 1Gi, plus about 100 KB for each container of a workload.
    size: 5Gi
    # Empty means the cluster's default.
    storageClass: ""
    # Leave the claim behind on uninstall.
    keep: false

webhook:
  # Sizes new pods. If it gives no answer in 3 s, a pod starts as it was written.
  enabled: true

metricsApi:
  # The aggregator stands in for metrics-server, unless one is installed.
  enabled: false

keda:
  # The aggregator is an external scaler for KEDA, on port 9747. It needs aggregator.persistence.
  enabled: false

bareMetal:
  # Gives a daemon's rights to the certificates that packaging/node-credential makes.
  enabled: false

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach the aggregator's gRPC port, besides the daemons' pods.
  grpcFrom: []
  # Peers that may reach the external scaler. They still need its certificate.
  kedaFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: keda}}}]
  # Peers that may read metrics.
  metricsFrom: [{namespaceSelector: {}}]

monitoring:
  # These two need the Prometheus operator's CRDs.
  serviceMonitor: false
  rules: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # For all three.
  labels: {}
