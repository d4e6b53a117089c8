{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "plimsoll.metadata" (list . "plimsoll") }}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/part-of: plimsoll}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: grpc}]
      from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: plimsolld}}
        {{- range .Values.networkPolicy.grpcFrom }}
        - {{ toJson . }}
        {{- end }}
    # A policy has no way to name the API server.
    - ports: [{port: webhook}]
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: metrics}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
