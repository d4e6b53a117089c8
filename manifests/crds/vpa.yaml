# The VerticalPodAutoscaler API, for a cluster that lacks it. Plimsoll works as well with upstream's CRD.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: verticalpodautoscalers.autoscaling.k8s.io
  annotations:
    # The API server requires this of any group under k8s.io.
    api-approved.kubernetes.io: https://github.com/kubernetes/kubernetes/pull/63797
spec:
  group: autoscaling.k8s.io
  scope: Namespaced
  names:
    kind: VerticalPodAutoscaler
    plural: verticalpodautoscalers
    singular: verticalpodautoscaler
    shortNames: [vpa]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.updatePolicy.updateMode}
        - {name: CPU, type: string, jsonPath: ".status.recommendation.containerRecommendations[0].target.cpu"}
        - {name: Mem, type: string, jsonPath: ".status.recommendation.containerRecommendations[0].target.memory"}
        - {name: Provided, type: string, jsonPath: ".status.conditions[?(@.type=='RecommendationProvided')].status"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: Sizes the pods of one workload.
          required: [spec]
          properties:
            spec:
              type: object
              required: [targetRef]
              properties:
                targetRef:
                  type: object
                  description: A built-in controller, or anything with a scale subresource.
                  required: [kind, name]
                  properties:
                    apiVersion: {type: string}
                    kind: {type: string}
                    name: {type: string}
                recommenders:
                  type: array
                  description: Who writes the recommendation. Naming plimsoll also adopts the VPA.
                  maxItems: 1
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                updatePolicy:
                  type: object
                  properties:
                    updateMode:
                      type: string
                      description: How pods get their size. Left out, it means Recreate.
                      enum: ["Off", Initial, Recreate, Auto, InPlaceOrRecreate, InPlace]
                    minReplicas:
                      type: integer
                      format: int32
                      description: With fewer live pods than this, none is disrupted.
                      minimum: 1
                    evictAfterOOMSeconds:
                      type: integer
                      format: int32
                      description: An OOM kill this soon after a start makes any raise worth applying.
                      minimum: 1
                    evictionRequirements:
                      type: array
                      description: A running pod changes only if each entry holds for one of its resources.
                      items:
                        type: object
                        required: [resources, changeRequirement]
                        properties:
                          resources: &resource-names
                            type: array
                            items: {type: string, enum: [cpu, memory]}
                          changeRequirement:
                            type: string
                            enum: [TargetHigherThanRequests, TargetLowerThanRequests]
                startupBoost: &boost
                  type: object
                  description: More CPU from a pod's creation until it has been ready for a while.
                  properties:
                    cpu:
                      type: object
                      required: [type]
                      properties:
                        type: {type: string, enum: [Factor, Quantity]}
                        factor: {type: integer, format: int32, minimum: 1}
                        quantity: &quantity
                          x-kubernetes-int-or-string: true
                          pattern: '^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$'
                        durationSeconds: {type: integer, format: int32, minimum: 0}
                resourcePolicy:
                  type: object
                  properties:
                    containerPolicies:
                      type: array
                      description: The entry named * serves containers that have none of their own.
                      items:
                        type: object
                        properties:
                          containerName: {type: string}
                          mode: {type: string, enum: [Auto, "Off"]}
                          minAllowed: &amounts
                            type: object
                            additionalProperties: *quantity
                          maxAllowed: *amounts
                          controlledResources: *resource-names
                          controlledValues: {type: string, enum: [RequestsAndLimits, RequestsOnly]}
                          startupBoost: *boost
                          # Only the stock recommender reads these four.
                          oomBumpUpRatio: *quantity
                          oomMinBumpUp: *quantity
                          memoryAggregationIntervalSeconds: {type: integer, format: int32, minimum: 1}
                          memoryAggregationIntervalCount: {type: integer, format: int64, minimum: 1}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                recommendation:
                  type: object
                  properties:
                    containerRecommendations:
                      type: array
                      items:
                        type: object
                        required: [target]
                        properties:
                          containerName: {type: string}
                          target: *amounts
                          lowerBound: *amounts
                          upperBound: *amounts
                          uncappedTarget: *amounts
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer, format: int64}
