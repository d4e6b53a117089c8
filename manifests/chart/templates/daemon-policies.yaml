{{- range $subject, $policy := .Files.Get "files/policies.yaml" | fromYaml }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "plimsoll.name" (print "plimsolld-" $subject) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: {{ toJson $policy.resources }}}
  matchConditions:
    - name: is-a-daemon
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ $.Release.Namespace }}:plimsolld' ||
        'plimsoll:daemons' in request.userInfo.?groups.orValue([])
  variables:
    # From the certificate's name, or from the pod's token. No node has the name "?".
    - name: node
      expression: >-
        request.userInfo.username.startsWith('plimsoll:node:') ? request.userInfo.username.substring(14) :
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['?'])[0]
  validations:
    {{- range $policy.validations }}
    - reason: Forbidden
      message: {{ .message }}
      expression: {{ toYaml .expression | indent 6 | trim }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "plimsoll.name" (print "plimsolld-" $subject) | nindent 2 }}
spec: {policyName: plimsolld-{{ $subject }}, validationActions: [Deny]}
{{- end }}
