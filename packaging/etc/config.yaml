# Settings of plimsolld. `man plimsolld` lists them all, as flags of the same names.
# After a change: systemctl reload plimsolld

# Decide and record, but change nothing. `plimsoll events` then shows what would have been done.
#dry-run: true

# Beside a kubelet, nothing is evicted without credentials. This file is used if it exists.
#kubeconfig: /etc/plimsoll/kubeconfig

# Lines that are used as given. With none, Plimsoll follows kubelet's, and acts only where kubelet would be
# too late.
#eviction-hard:
#  memory.available: 300Mi
#  nodefs.available: 10%
#  pid.available: 10%

# Soft lines evict through the Eviction API, so disruption budgets hold.
# With a kubeconfig from node-credential they need an aggregator too.
#eviction-soft: {memory.available: 1Gi}
#eviction-soft-grace-period: {memory.available: 1m30s}

# Pods that are never evicted.
#protect: [monitoring/*]

# Prometheus metrics and health endpoints.
#metrics-address: 127.0.0.1:9742
