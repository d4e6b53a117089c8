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
    {{- if (.Values.metricsApi).enabled }}
    - ports: [{port: metrics-api}]
    {{- end }}
    {{- if and (.Values.keda).enabled .Values.networkPolicy.kedaFrom }}
    - ports: [{port: keda}]
      from: {{ toJson .Values.networkPolicy.kedaFrom }}
    {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: metrics}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
