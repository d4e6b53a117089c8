apiVersion: v2
name: plimsoll
description: A node agent that evicts the right pod in milliseconds, resizes pods in place, and says why.
type: application
version: 0.1.0
appVersion: 0.1.0
# From 1.30, a pod's token names its node, which the admission policy needs.
kubeVersion: ">=1.30.0-0"
