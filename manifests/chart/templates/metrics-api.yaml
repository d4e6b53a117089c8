{{- if (.Values.metricsApi).enabled }}
{{- if not .Values.aggregator.enabled }}{{ fail "metricsApi.enabled needs aggregator.enabled" }}{{ end }}
# The APIService is not here: the aggregator makes it while it can serve, unless another server has one.
apiVersion: v1
kind: Service
{{ include "plimsoll.metadata" (list . "plimsoll-metrics-api") }}
spec:
  selector: {app.kubernetes.io/name: plimsoll-aggregator}
  # The APIService must not be unavailable while kubelet has yet to probe the pod.
  publishNotReadyAddresses: true
  ports:
    - {name: metrics-api, port: 443, targetPort: 9746}
---
# It owns the APIService, which so goes with it even if the aggregator is dead.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "plimsoll.name" "plimsoll-metrics-api" | nindent 2 }}
rules:
  # RBAC cannot confine `create` to a name, so the policy below does.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [create]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames: [v1beta1.metrics.k8s.io]
    verbs: [get, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [plimsoll-metrics-api]
    verbs: [get]
  # How the API server proves itself.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "plimsoll.name" "plimsoll-metrics-api" | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll-metrics-api}
subjects:
  - {kind: ServiceAccount, name: plimsoll-aggregator, namespace: {{ .Release.Namespace }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "plimsoll.name" "plimsoll-metrics-api" | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [apiregistration.k8s.io], apiVersions: ["*"], operations: [CREATE, DELETE], resources: [apiservices]}
  matchConditions:
    - name: is-the-aggregator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:plimsoll-aggregator'
  variables:
    - name: subject
      expression: "request.operation == 'DELETE' ? oldObject : object"
  validations:
    - reason: Forbidden
      message: the aggregator may make or remove only its own APIService
      expression: >-
        variables.subject.metadata.name == 'v1beta1.metrics.k8s.io' &&
        variables.subject.spec.service.name == 'plimsoll-metrics-api' &&
        variables.subject.spec.service['namespace'] == '{{ .Release.Namespace }}'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "plimsoll.name" "plimsoll-metrics-api" | nindent 2 }}
spec: {policyName: plimsoll-metrics-api, validationActions: [Deny]}
---
# Whoever has the built-in role view, edit or admin may use `kubectl top`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-metrics-reader
  labels:
    app.kubernetes.io/part-of: plimsoll
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [metrics.k8s.io], resources: [pods, nodes], verbs: [get, list]}
{{- end }}
