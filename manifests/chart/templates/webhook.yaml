{{- if and .Values.aggregator.enabled .Values.webhook.enabled }}
# Sends new pods to plimsoll-aggregator to be sized. The aggregator fills in the caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "plimsoll.name" "plimsoll" | nindent 2 }}
webhooks:
  - name: sizing.plimsoll.io
    admissionReviewVersions: [v1]
    sideEffects: None
    # No pod depends on the aggregator to start.
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service: {namespace: {{ .Release.Namespace }}, name: plimsoll-aggregator, port: 9443, path: /size}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
{{- end }}
