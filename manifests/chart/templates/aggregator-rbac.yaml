{{- if .Values.aggregator.enabled }}
# Every right that plimsoll-aggregator uses. The tests grant these and no others.
apiVersion: v1
kind: ServiceAccount
{{ include "plimsoll.metadata" (list . "plimsoll-aggregator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "plimsoll.name" "plimsoll-aggregator" | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, limitranges, replicationcontrollers]
    verbs: [list, watch]
  # Owners, and the sizes in their templates.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [list, watch]
  # The pod selector of any other kind that a VPA targets.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [get]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers/status]
    verbs: [patch]
  # To keep out of the way of horizontal scaling, and of a stock recommender or updater.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
  # Recreation, and daemons' soft evictions.
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  {{- if .Values.webhook.enabled }}
  # The webhook's caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [plimsoll]
    verbs: [get, patch]
  {{- end }}
  # Who a daemon or an operator is, and what an operator may do.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "plimsoll.metadata" (list . "plimsoll-aggregator") }}
rules:
  # RBAC cannot confine `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [plimsoll-aggregator]
    verbs: [get, patch]
  # The certificate that daemons trust.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [plimsoll-ca]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "plimsoll.name" "plimsoll-aggregator" | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll-aggregator}
subjects:
  - {kind: ServiceAccount, name: plimsoll-aggregator, namespace: {{ .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "plimsoll.metadata" (list . "plimsoll-aggregator") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plimsoll-aggregator}
subjects:
  - {kind: ServiceAccount, name: plimsoll-aggregator, namespace: {{ .Release.Namespace }}}
---
# For people: bind it to those who may see the dashboard and the report.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "plimsoll.name" "plimsoll-viewer" | nindent 2 }}
rules:
  - {apiGroups: [plimsoll.io], resources: [fleet], verbs: [get]}
{{- end }}
