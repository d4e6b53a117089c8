# Scales the Deployment "web" on its CPU throttling. docs/autoscaling.md says how to make the Secret.
apiVersion: keda.sh/v1alpha1
kind: ClusterTriggerAuthentication
metadata:
  name: plimsoll
spec:
  # The Secret is in KEDA's namespace.
  secretTargetRef:
    - {parameter: caCert, name: plimsoll-scaler, key: ca.crt}
    - {parameter: tlsClientCert, name: plimsoll-scaler, key: client.pem}
    - {parameter: tlsClientKey, name: plimsoll-scaler, key: client.pem}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: web
spec:
  scaleTargetRef: {name: web}
  minReplicaCount: 2
  maxReplicaCount: 20
  advanced:
    horizontalPodAutoscalerConfig:
      # Throttling shows that replicas are too few, but not by how many there are too many. So shrink slowly.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 30
          policies: [{type: Percent, value: 100, periodSeconds: 60}]
        scaleDown:
          policies: [{type: Pods, value: 1, periodSeconds: 120}]
  triggers:
    - type: external-push
      authenticationRef: {kind: ClusterTriggerAuthentication, name: plimsoll}
      metadata:
        scalerAddress: plimsoll-aggregator.plimsoll.svc:9747
        signal: throttling
        # The percentage of its time for which the average replica may be throttled.
        target: "20"
