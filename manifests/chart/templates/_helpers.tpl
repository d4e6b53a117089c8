{{/* Names are fixed, because a cluster has one Plimsoll. */}}
{{- define "plimsoll.name" -}}
name: {{ . }}
labels: {app.kubernetes.io/name: {{ . }}, app.kubernetes.io/part-of: plimsoll}
{{- end }}

{{/* Takes the root and a name. */}}
{{- define "plimsoll.metadata" -}}
metadata:
  {{- include "plimsoll.name" (last .) | nindent 2 }}
  namespace: {{ (first .).Release.Namespace }}
{{- end }}

{{- define "plimsoll.image" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* Takes the root and the values of one part. */}}
{{- define "plimsoll.placement" -}}
enableServiceLinks: false
imagePullSecrets: {{ toJson (first .).Values.image.pullSecrets }}
nodeSelector: {{ toJson (last .).nodeSelector }}
tolerations: {{ toJson (last .).tolerations }}
{{- end }}

{{- define "plimsoll.probes" -}}
startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
{{- end }}

{{- define "plimsoll.unprivileged" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}
