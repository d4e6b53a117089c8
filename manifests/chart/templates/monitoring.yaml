{{- define "plimsoll.monitoringMetadata" -}}
metadata:
  name: plimsoll
  namespace: {{ (first .).Release.Namespace }}
  labels: {{ merge (last .) (first .).Values.monitoring.labels (dict "app.kubernetes.io/part-of" "plimsoll") | toJson }}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: v1
kind: Service
{{ include "plimsoll.metadata" (list . "plimsolld") }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: plimsolld}
  ports: [{name: metrics, port: 9742}]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "plimsoll.monitoringMetadata" (list . (dict)) }}
spec:
  selector: {matchLabels: {app.kubernetes.io/part-of: plimsoll}}
  endpoints:
    - port: metrics
      relabelings: [{sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}]
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "plimsoll.monitoringMetadata" (list . (dict)) }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "plimsoll.monitoringMetadata" (list . (dict "grafana_dashboard" "1")) }}
data:
  plimsoll.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
