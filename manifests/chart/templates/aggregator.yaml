{{- if .Values.aggregator.enabled }}
{{- $persistence := .Values.aggregator.persistence }}
{{- /* An upgrade with --reuse-values may lack these two. */}}
{{- $metricsApi := (.Values.metricsApi).enabled }}
{{- $keda := (.Values.keda).enabled }}
{{- if and $keda (not $persistence.enabled) }}
{{- fail "keda.enabled needs aggregator.persistence.enabled, or KEDA's certificate would end with the pod" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
{{ include "plimsoll.metadata" (list . "plimsoll-aggregator") }}
data:
  config.yaml: |
    {{- merge (dict "dry-run" .Values.dryRun) .Values.aggregator.config | toYaml | nindent 4 }}
---
apiVersion: v1
kind: Service
{{ include "plimsoll.metadata" (list . "plimsoll-aggregator") }}
spec:
  selector: {app.kubernetes.io/name: plimsoll-aggregator}
  ports:
    - {name: grpc, port: 9743}
    - {name: webhook, port: 9443}
    - {name: metrics, port: 9744}
    {{- if $keda }}
    - {name: keda, port: 9747}
    {{- end }}
{{- if $persistence.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "plimsoll.metadata" (list . "plimsoll-aggregator") }}
  {{- if $persistence.keep }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ $persistence.size }}}}
  {{- with $persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "plimsoll.metadata" (list . "plimsoll-aggregator") }}
spec:
  # SQLite has one writer.
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app.kubernetes.io/name: plimsoll-aggregator}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: plimsoll-aggregator, app.kubernetes.io/part-of: plimsoll}
    spec:
      serviceAccountName: plimsoll-aggregator
      priorityClassName: system-cluster-critical
      securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
      {{- include "plimsoll.placement" (list . .Values.aggregator) | nindent 6 }}
      containers:
        - name: aggregator
          {{- include "plimsoll.image" . | nindent 10 }}
          command:
            - plimsoll-aggregator
            - --config=/etc/plimsoll/config.yaml
            - --watch-config
            - --namespace={{ .Release.Namespace }}
            - --metrics-address=:9744
            {{- if not .Values.webhook.enabled }}
            - --webhook-address
            - ""
            {{- end }}
            {{- if $metricsApi }}
            - --metrics-api-address=:9746
            {{- end }}
            {{- if $keda }}
            - --keda-address=:9747
            {{- end }}
          env:
            - {name: SQLITE_TMPDIR, value: /var/lib/plimsoll-aggregator}
            # For `kubectl exec ... -- plimsoll`.
            - {name: PLIMSOLL_AGGREGATOR, value: "127.0.0.1:9743"}
            - {name: PLIMSOLL_AGGREGATOR_CA, value: /var/lib/plimsoll-aggregator/ca.crt}
            - {name: PLIMSOLL_AGGREGATOR_TOKEN_FILE, value: /var/lib/plimsoll-aggregator/operator-token}
          ports:
            - {name: grpc, containerPort: 9743}
            - {name: webhook, containerPort: 9443}
            - {name: metrics, containerPort: 9744}
            {{- if $metricsApi }}
            - {name: metrics-api, containerPort: 9746}
            {{- end }}
            {{- if $keda }}
            - {name: keda, containerPort: 9747}
            {{- end }}
          resources: {{ toJson .Values.aggregator.resources }}
          {{- include "plimsoll.probes" . | nindent 10 }}
          {{- include "plimsoll.unprivileged" . | nindent 10 }}
          volumeMounts:
            - {name: config, mountPath: /etc/plimsoll, readOnly: true}
            - {name: state, mountPath: /var/lib/plimsoll-aggregator}
      volumes:
        - {name: config, configMap: {name: plimsoll-aggregator}}
        {{- if $persistence.enabled }}
        - {name: state, persistentVolumeClaim: {claimName: plimsoll-aggregator}}
        {{- else }}
        - {name: state, emptyDir: {}}
        {{- end }}
{{- end }}
