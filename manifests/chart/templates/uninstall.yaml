{{- /* Helm would remove the daemons' rights before they could take their marks off the nodes. */}}
{{- define "plimsoll.hook" -}}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: "{{ . }}"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
{{- end }}
{{- if .Values.daemon.enabled }}
apiVersion: v1
kind: ServiceAccount
{{ include "plimsoll.metadata" (list . "plimsoll-uninstall") }}
  {{- include "plimsoll.hook" 0 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "plimsoll.name" "plimsoll-uninstall" | nindent 2 }}
  {{- include "plimsoll.hook" 0 | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [plimsolld], verbs: [get, delete]}
  - {apiGroups: [""], resources: [pods, nodes], verbs: [list]}
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "plimsoll.name" "plimsoll-uninstall" | nindent 2 }}
  {{- include "plimsoll.hook" 0 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll-uninstall}
subjects: [{kind: ServiceAccount, name: plimsoll-uninstall, namespace: {{ .Release.Namespace }}}]
---
apiVersion: batch/v1
kind: Job
{{ include "plimsoll.metadata" (list . "plimsoll-uninstall") }}
  {{- include "plimsoll.hook" 1 | nindent 2 }}
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: plimsoll-uninstall
      {{- include "plimsoll.placement" (list . .Values.aggregator) | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "plimsoll.image" . | nindent 10 }}
          command: [plimsoll, uninstall, --namespace, {{ .Release.Namespace | quote }}]
          {{- include "plimsoll.unprivileged" . | nindent 10 }}
{{- end }}
