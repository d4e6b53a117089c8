# Every right that plimsoll-aggregator uses. The tests grant these and no others.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll-aggregator
  namespace: plimsoll
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-aggregator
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
  # The webhook's caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [plimsoll]
    verbs: [get, patch]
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
metadata:
  name: plimsoll-aggregator
  namespace: plimsoll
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
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsoll-aggregator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll-aggregator}
subjects:
  - {kind: ServiceAccount, name: plimsoll-aggregator, namespace: plimsoll}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll-aggregator
  namespace: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plimsoll-aggregator}
subjects:
  - {kind: ServiceAccount, name: plimsoll-aggregator, namespace: plimsoll}
