{{- if .Values.daemon.enabled }}
apiVersion: v1
kind: ServiceAccount
{{ include "plimsoll.metadata" (list . "plimsolld") }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "plimsoll.name" "plimsolld" | nindent 2 }}
# The admission policies confine each of these writes to the daemon's own node. No policy could do that for
# pods/eviction, so soft evictions go through the aggregator.
rules:
  - {apiGroups: [""], resources: [pods, nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [pods/status, pods/resize, nodes, nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "plimsoll.name" "plimsolld" | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsolld}
subjects:
  {{- if .Values.daemon.enabled }}
  - {kind: ServiceAccount, name: plimsolld, namespace: {{ .Release.Namespace }}}
  {{- end }}
  {{- if .Values.bareMetal.enabled }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "plimsoll:daemons"}
  {{- end }}
