# What a daemon may write. A write to a status can change labels and annotations too, so those are checked.
pods:
  resources: [pods/status, pods/resize]
  validations:
    - message: a Plimsoll daemon may change only the pods of its own node
      expression: oldObject.spec.?nodeName.orValue('') == variables.node
    - message: a Plimsoll daemon may not change a pod's labels, finalizers or addresses
      expression: |-
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.?status.?podIPs == oldObject.?status.?podIPs
    - message: a Plimsoll daemon may change only its own annotation
      expression: |-
        [object, oldObject].all(pod, pod.metadata.?annotations.orValue({}).all(key,
          key == 'plimsoll.io/evicted' ||
          object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]))
nodes:
  resources: [nodes, nodes/status]
  validations:
    - message: a Plimsoll daemon may change only its own node
      expression: object.metadata.name == variables.node
    - message: a Plimsoll daemon may change only taints and conditions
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
    - message: a Plimsoll daemon may change only its own taints, and none may evict
      expression: |-
        [object, oldObject].all(node, node.spec.?taints.orValue([]).all(taint,
          (taint.key.startsWith('status-taint.cluster-autoscaler.kubernetes.io/plimsoll-') &&
           taint.effect != 'NoExecute') ||
          (taint in object.spec.?taints.orValue([]) && taint in oldObject.spec.?taints.orValue([]))))
    - message: a Plimsoll daemon may change only its own conditions
      expression: |-
        [object, oldObject].all(node, node.status.?conditions.orValue([]).all(condition,
          condition.type.startsWith('plimsoll.io/') ||
          (condition in object.status.?conditions.orValue([]) &&
           condition in oldObject.status.?conditions.orValue([]))))
events:
  resources: [events]
  validations:
    - message: a Plimsoll daemon must sign its Events with its own node
      expression: |-
        dyn(object).?source.?component.orValue('') == 'plimsoll' &&
        dyn(object).?source.?host.orValue('') == variables.node &&
        dyn(object).?reportingComponent.orValue('') == 'plimsoll' &&
        dyn(object).?reportingInstance.orValue('') == variables.node
