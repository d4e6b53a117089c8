# Settings of plimsoll-aggregator. `man plimsoll-aggregator` lists them all, as flags of the same names.
# One machine runs it for the whole fleet: systemctl enable --now plimsoll-aggregator

# Record and advise, but change no workload, and pause every daemon.
#dry-run: true

# Where daemons connect, and the names by which they reach this machine.
#listen: ":9743"
#tls-names: [aggregator.example]

# Credentials for the API server. The service has no fixed user, so hand it the file with a drop-in:
#   [Service]
#   LoadCredential=kubeconfig:/etc/plimsoll/aggregator-kubeconfig
#kubeconfig: /run/credentials/plimsoll-aggregator.service/kubeconfig
