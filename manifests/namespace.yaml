apiVersion: v1
kind: Namespace
metadata:
  name: plimsoll
  labels:
    # The daemon shares the host's PID namespace and mounts its cgroups.
    pod-security.kubernetes.io/enforce: privileged
