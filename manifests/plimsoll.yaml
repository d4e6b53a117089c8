# Made from manifests/chart by packaging/manifests. Change the chart, not this file.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: plimsoll
  labels: {app.kubernetes.io/name: plimsoll, app.kubernetes.io/part-of: plimsoll}
  namespace: plimsoll
spec:
  podSelector: {matchLabels: {app.kubernetes.io/part-of: plimsoll}}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: grpc}]
      from:
        - podSelector: {matchLabels: {app.kubernetes.io/name: plimsolld}}
    # A policy has no way to name the API server.
    - ports: [{port: webhook}]
    - ports: [{port: metrics}]
      from: [{"namespaceSelector":{}}]
---
# Every right that plimsoll-aggregator uses. The tests grant these and no others.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll-aggregator
  labels: {app.kubernetes.io/name: plimsoll-aggregator, app.kubernetes.io/part-of: plimsoll}
  namespace: plimsoll
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsolld
  labels: {app.kubernetes.io/name: plimsolld, app.kubernetes.io/part-of: plimsoll}
  namespace: plimsoll
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plimsoll-aggregator
  labels: {app.kubernetes.io/name: plimsoll-aggregator, app.kubernetes.io/part-of: plimsoll}
  namespace: plimsoll
data:
  config.yaml: |
    dry-run: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: plimsolld
  labels: {app.kubernetes.io/name: plimsolld, app.kubernetes.io/part-of: plimsoll}
  namespace: plimsoll
data:
  config.yaml: |
    dry-run: false
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: plimsoll-aggregator
  labels: {app.kubernetes.io/name: plimsoll-aggregator, app.kubernetes.io/part-of: plimsoll}
  namespace: plimsoll
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 5Gi}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-aggregator
  labels: {app.kubernetes.io/name: plimsoll-aggregator, app.kubernetes.io/part-of: plimsoll}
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
# For people: bind it to those who may see the dashboard and the report.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-viewer
  labels: {app.kubernetes.io/name: plimsoll-viewer, app.kubernetes.io/part-of: plimsoll}
rules:
  - {apiGroups: [plimsoll.io], resources: [fleet], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsolld
  labels: {app.kubernetes.io/name: plimsolld, app.kubernetes.io/part-of: plimsoll}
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
  name: plimsoll-aggregator
  labels: {app.kubernetes.io/name: plimsoll-aggregator, app.kubernetes.io/part-of: plimsoll}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsoll-aggregator}
subjects:
  - {kind: ServiceAccount, name: plimsoll-aggregator, namespace: plimsoll}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: plimsolld
  labels: {app.kubernetes.io/name: plimsolld, app.kubernetes.io/part-of: plimsoll}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: plimsolld}
subjects:
  - {kind: ServiceAccount, name: plimsolld, namespace: plimsoll}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll-aggregator
  labels: {app.kubernetes.io/name: plimsoll-aggregator, app.kubernetes.io/part-of: plimsoll}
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
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [plimsoll-ca]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plimsoll-aggregator
  labels: {app.kubernetes.io/name: plimsoll-aggregator, app.kubernetes.io/part-of: plimsoll}
  namespace: plimsoll
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plimsoll-aggregator}
subjects:
  - {kind: ServiceAccount, name: plimsoll-aggregator, namespace: plimsoll}
---
apiVersion: v1
kind: Service
metadata:
  name: plimsoll-aggregator
  labels: {app.kubernetes.io/name: plimsoll-aggregator, app.kubernetes.io/part-of: plimsoll}
  namespace: plimsoll
spec:
  selector: {app.kubernetes.io/name: plimsoll-aggregator}
  ports:
    - {name: grpc, port: 9743}
    - {name: webhook, port: 9443}
    - {name: metrics, port: 9744}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: plimsolld
  labels: {app.kubernetes.io/name: plimsolld, app.kubernetes.io/part-of: plimsoll}
  namespace: plimsoll
spec:
  selector: {matchLabels: {app.kubernetes.io/name: plimsolld}}
  # The old daemon hands over to the new one, and takes the node back if that fails.
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: plimsolld, app.kubernetes.io/part-of: plimsoll}
      annotations: {}
    spec:
      serviceAccountName: plimsolld
      priorityClassName: system-node-critical
      # To signal pods' processes, find kubelet, and measure the node's files.
      hostPID: true
      enableServiceLinks: false
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      containers:
        - name: plimsolld
          image: "localhost/plimsoll:0.1.0"
          imagePullPolicy: IfNotPresent
          command:
            - plimsolld
            - --config=/etc/plimsoll/config/config.yaml
            - --watch-config
            - --handover
            - --runtime-endpoint=/run/runtime/containerd.sock
            - --metrics-address=:9742
            - --aggregator=plimsoll-aggregator.plimsoll.svc:9743
            - --aggregator-ca=/etc/plimsoll/aggregator/ca.crt
            - --aggregator-token-file=/etc/plimsoll/aggregator/token
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # Its memory is locked, so what each thread's cache of freed blocks gathers would never go back.
            - {name: GLIBC_TUNABLES, value: "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0"}
          ports: [{name: metrics, containerPort: 9742}]
          resources: {"requests":{"cpu":"20m","memory":"48Mi"}}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, KILL, IPC_LOCK, SYS_NICE, SYS_PTRACE, SYS_RESOURCE, DAC_READ_SEARCH]
            seccompProfile: {type: RuntimeDefault}
            # The runtimes' own profiles forbid writing to cgroups, and signalling other containers.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: config, mountPath: /etc/plimsoll/config, readOnly: true}
            - {name: aggregator, mountPath: /etc/plimsoll/aggregator, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup}
            - {name: runtime, mountPath: /run/runtime, readOnly: true}
            - {name: dbus, mountPath: /run/dbus, readOnly: true}
            - {name: socket, mountPath: /run/plimsoll}
            - {name: state, mountPath: /var/lib/plimsoll}
      volumes:
        - {name: config, configMap: {name: plimsolld}}
        - name: aggregator
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: plimsoll, expirationSeconds: 3600}
              # The aggregator writes it, and no daemon waits for that.
              - configMap: {name: plimsoll-ca, optional: true}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        # Directories, because a restart makes a new socket.
        - {name: runtime, hostPath: {path: "/run/containerd", type: Directory}}
        - {name: dbus, hostPath: {path: /run/dbus, type: DirectoryOrCreate}}
        - {name: socket, hostPath: {path: /run/plimsoll, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/plimsoll, type: DirectoryOrCreate}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plimsoll-aggregator
  labels: {app.kubernetes.io/name: plimsoll-aggregator, app.kubernetes.io/part-of: plimsoll}
  namespace: plimsoll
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
      enableServiceLinks: false
      imagePullSecrets: []
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: []
      containers:
        - name: aggregator
          image: "localhost/plimsoll:0.1.0"
          imagePullPolicy: IfNotPresent
          command:
            - plimsoll-aggregator
            - --config=/etc/plimsoll/config.yaml
            - --watch-config
            - --namespace=plimsoll
            - --metrics-address=:9744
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
          resources: {"requests":{"cpu":"50m","memory":"128Mi"}}
          startupProbe: {httpGet: {path: /healthz, port: metrics}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 150}
          livenessProbe: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: metrics}, timeoutSeconds: 5}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/plimsoll, readOnly: true}
            - {name: state, mountPath: /var/lib/plimsoll-aggregator}
      volumes:
        - {name: config, configMap: {name: plimsoll-aggregator}}
        - {name: state, persistentVolumeClaim: {claimName: plimsoll-aggregator}}
---
# Sends new pods to plimsoll-aggregator to be sized. The aggregator fills in the caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: plimsoll
  labels: {app.kubernetes.io/name: plimsoll, app.kubernetes.io/part-of: plimsoll}
webhooks:
  - name: sizing.plimsoll.io
    admissionReviewVersions: [v1]
    sideEffects: None
    # No pod depends on the aggregator to start.
    failurePolicy: Ignore
    timeoutSeconds: 3
    clientConfig:
      service: {namespace: plimsoll, name: plimsoll-aggregator, port: 9443, path: /size}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plimsolld-events
  labels: {app.kubernetes.io/name: plimsolld-events, app.kubernetes.io/part-of: plimsoll}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: ["events"]}
  matchConditions:
    - name: is-a-daemon
      expression: >-
        request.userInfo.username == 'system:serviceaccount:plimsoll:plimsolld' ||
        'plimsoll:daemons' in request.userInfo.?groups.orValue([])
  variables:
    # From the certificate's name, or from the pod's token. No node has the name "?".
    - name: node
      expression: >-
        request.userInfo.username.startsWith('plimsoll:node:') ? request.userInfo.username.substring(14) :
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['?'])[0]
  validations:
    - reason: Forbidden
      message: a Plimsoll daemon must sign its Events with its own node
      expression: |-
        dyn(object).?source.?component.orValue('') == 'plimsoll' &&
        dyn(object).?source.?host.orValue('') == variables.node &&
        dyn(object).?reportingComponent.orValue('') == 'plimsoll' &&
        dyn(object).?reportingInstance.orValue('') == variables.node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plimsolld-nodes
  labels: {app.kubernetes.io/name: plimsolld-nodes, app.kubernetes.io/part-of: plimsoll}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: ["nodes","nodes/status"]}
  matchConditions:
    - name: is-a-daemon
      expression: >-
        request.userInfo.username == 'system:serviceaccount:plimsoll:plimsolld' ||
        'plimsoll:daemons' in request.userInfo.?groups.orValue([])
  variables:
    # From the certificate's name, or from the pod's token. No node has the name "?".
    - name: node
      expression: >-
        request.userInfo.username.startsWith('plimsoll:node:') ? request.userInfo.username.substring(14) :
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['?'])[0]
  validations:
    - reason: Forbidden
      message: a Plimsoll daemon may change only its own node
      expression: object.metadata.name == variables.node
    - reason: Forbidden
      message: a Plimsoll daemon may change only taints and conditions
      expression: |-
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        object.spec.?unschedulable == oldObject.spec.?unschedulable &&
        object.spec.?podCIDRs == oldObject.spec.?podCIDRs &&
        object.spec.?providerID == oldObject.spec.?providerID &&
        dyn(object.status).?capacity == dyn(oldObject.status).?capacity &&
        dyn(object.status).?allocatable == dyn(oldObject.status).?allocatable &&
        object.status.?addresses == oldObject.status.?addresses &&
        object.status.?daemonEndpoints == oldObject.status.?daemonEndpoints
    - reason: Forbidden
      message: a Plimsoll daemon may change only its own taints, and none may evict
      expression: |-
        [object, oldObject].all(node, node.spec.?taints.orValue([]).all(taint,
          (taint.key.startsWith('status-taint.cluster-autoscaler.kubernetes.io/plimsoll-') &&
           taint.effect != 'NoExecute') ||
          (taint in object.spec.?taints.orValue([]) && taint in oldObject.spec.?taints.orValue([]))))
    - reason: Forbidden
      message: a Plimsoll daemon may change only its own conditions
      expression: |-
        [object, oldObject].all(node, node.status.?conditions.orValue([]).all(condition,
          condition.type.startsWith('plimsoll.io/') ||
          (condition in object.status.?conditions.orValue([]) &&
           condition in oldObject.status.?conditions.orValue([]))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: plimsolld-pods
  labels: {app.kubernetes.io/name: plimsolld-pods, app.kubernetes.io/part-of: plimsoll}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: ["pods/status","pods/resize"]}
  matchConditions:
    - name: is-a-daemon
      expression: >-
        request.userInfo.username == 'system:serviceaccount:plimsoll:plimsolld' ||
        'plimsoll:daemons' in request.userInfo.?groups.orValue([])
  variables:
    # From the certificate's name, or from the pod's token. No node has the name "?".
    - name: node
      expression: >-
        request.userInfo.username.startsWith('plimsoll:node:') ? request.userInfo.username.substring(14) :
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue(['?'])[0]
  validations:
    - reason: Forbidden
      message: a Plimsoll daemon may change only the pods of its own node
      expression: oldObject.spec.?nodeName.orValue('') == variables.node
    - reason: Forbidden
      message: a Plimsoll daemon may not change a pod's labels, finalizers or addresses
      expression: |-
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.?status.?podIPs == oldObject.?status.?podIPs
    - reason: Forbidden
      message: a Plimsoll daemon may change only its own annotation
      expression: |-
        [object, oldObject].all(pod, pod.metadata.?annotations.orValue({}).all(key,
          key == 'plimsoll.io/evicted' ||
          object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: plimsolld-events
  labels: {app.kubernetes.io/name: plimsolld-events, app.kubernetes.io/part-of: plimsoll}
spec: {policyName: plimsolld-events, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: plimsolld-nodes
  labels: {app.kubernetes.io/name: plimsolld-nodes, app.kubernetes.io/part-of: plimsoll}
spec: {policyName: plimsolld-nodes, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: plimsolld-pods
  labels: {app.kubernetes.io/name: plimsolld-pods, app.kubernetes.io/part-of: plimsoll}
spec: {policyName: plimsolld-pods, validationActions: [Deny]}
