# Written by deploy/generate.py. Run `make generate` to renew it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: autoscalers.trimtab.dev
spec:
  group: trimtab.dev
  scope: Namespaced
  names:
    plural: autoscalers
    singular: autoscaler
    kind: Autoscaler
    categories:
    - trimtab
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Reference
      type: string
      jsonPath: .status.reference
    - name: Min
      type: integer
      jsonPath: .spec.minReplicas
    - name: Max
      type: integer
      jsonPath: .spec.maxReplicas
    - name: Replicas
      type: integer
      jsonPath: .status.currentReplicas
    - name: Desired
      type: integer
      jsonPath: .status.desiredReplicas
    - name: State
      type: string
      jsonPath: .status.state
    - name: Winner
      type: string
      jsonPath: .status.winner
    - name: Targets
      type: string
      jsonPath: .status.summary
    - name: Mode
      type: string
      jsonPath: .spec.mode
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        type: object
        required:
        - spec
        properties:
          spec:
            description: Scales one workload to the largest count that its metrics propose.
            properties:
              scaleTargetRef:
                properties:
                  apiVersion:
                    description: Only the group counts. Empty means whichever group has the kind.
                    maxLength: 317
                    type: string
                  kind:
                    description: Such as Deployment.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[^/%]*[^/%.][^/%]*$
                    type: string
                  name:
                    description: The object's name.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[^/%]*[^/%.][^/%]*$
                    type: string
                required:
                - kind
                - name
                type: object
                description: 'The workload: any kind with a scale subresource, in the same namespace.'
              mode:
                description: Observe decides and reports, and changes nothing.
                enum:
                - Active
                - Observe
                type: string
                default: Active
              minReplicas:
                default: 1
                description: The fewest replicas to keep. With 0, the workload sleeps when it is idle.
                maximum: 2147483647
                minimum: 0
                type: integer
              maxReplicas:
                description: The most replicas to run.
                maximum: 2147483647
                minimum: 1
                type: integer
              metrics:
                description: Each proposes a count, and the largest wins. With none, CPU is held at 80% of its request.
                items:
                  properties:
                    type:
                      description: Which of the fields below is set.
                      enum:
                      - Resource
                      - ContainerResource
                      - Pods
                      - Object
                      - External
                      - Prometheus
                      - Alert
                      - Schedule
                      - Proportional
                      type: string
                    name:
                      maxLength: 253
                      minLength: 1
                      pattern: ^[^/%]*[^/%.][^/%]*$
                      type: string
                      description: What status and events call this entry. The default is the metric's own name,
                        or its type.
                    resource:
                      properties:
                        name:
                          description: The resource.
                          enum:
                          - cpu
                          - memory
                          type: string
                        target:
                          allOf:
                          - anyOf:
                            - required:
                              - averageUtilization
                            - not:
                                required:
                                - referenceRequest
                          oneOf:
                          - required:
                            - averageUtilization
                          - required:
                            - averageValue
                          properties:
                            type:
                              description: Which kind of target is given.
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The value to hold the metric at.
                            averageValue:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The value for each pod.
                            averageUtilization:
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                              description: Usage as a percentage of the pods' requests.
                            referenceRequest:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: |-
                                What `averageUtilization` is a percentage of, for one pod or the one container, in place of its
                                request. A Sizer may then change the request without moving the count.
                          required:
                          - type
                          type: object
                          description: The average use to hold the pods at.
                      required:
                      - name
                      - target
                      type: object
                      description: The pods' CPU or memory.
                    containerResource:
                      properties:
                        name:
                          description: The resource.
                          enum:
                          - cpu
                          - memory
                          type: string
                        target:
                          allOf:
                          - anyOf:
                            - required:
                              - averageUtilization
                            - not:
                                required:
                                - referenceRequest
                          oneOf:
                          - required:
                            - averageUtilization
                          - required:
                            - averageValue
                          properties:
                            type:
                              description: Which kind of target is given.
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The value to hold the metric at.
                            averageValue:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The value for each pod.
                            averageUtilization:
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                              description: Usage as a percentage of the pods' requests.
                            referenceRequest:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: |-
                                What `averageUtilization` is a percentage of, for one pod or the one container, in place of its
                                request. A Sizer may then change the request without moving the count.
                          required:
                          - type
                          type: object
                          description: The average use to hold the pods at.
                        container:
                          description: The one container of each pod that counts.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[^/%]*[^/%.][^/%]*$
                          type: string
                      required:
                      - name
                      - target
                      - container
                      type: object
                      description: One container's CPU or memory.
                    pods:
                      properties:
                        metric:
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                                matchExpressions:
                                  description: Further requirements, which must all hold.
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        maxLength: 317
                                        pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How it is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
                                        description: For `In` and `NotIn`.
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: required when operator is In
                                      rule: self.operator != 'In' || has(self.values)
                                    - fieldPath: .values
                                      message: required when operator is NotIn
                                      rule: self.operator != 'NotIn' || has(self.values)
                                  maxItems: 64
                                  type: array
                              type: object
                              description: Narrows the series that make up the metric.
                          required:
                          - name
                          type: object
                          description: A custom metric of each pod.
                        target:
                          properties:
                            type:
                              description: Which kind of target is given.
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The value to hold the metric at.
                            averageValue:
                              description: The value for each pod.
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            averageUtilization:
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                              description: Usage as a percentage of the pods' requests.
                          required:
                          - type
                          - averageValue
                          type: object
                          description: The average to hold the pods at.
                      required:
                      - metric
                      - target
                      type: object
                      description: A custom metric, averaged over the pods.
                    object:
                      properties:
                        describedObject:
                          properties:
                            apiVersion:
                              description: Only the group counts. Empty means whichever group has the kind.
                              maxLength: 317
                              type: string
                            kind:
                              description: Such as Deployment.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          description: What the metric is about, in the same namespace.
                        metric:
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                                matchExpressions:
                                  description: Further requirements, which must all hold.
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        maxLength: 317
                                        pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How it is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
                                        description: For `In` and `NotIn`.
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: required when operator is In
                                      rule: self.operator != 'In' || has(self.values)
                                    - fieldPath: .values
                                      message: required when operator is NotIn
                                      rule: self.operator != 'NotIn' || has(self.values)
                                  maxItems: 64
                                  type: array
                              type: object
                              description: Narrows the series that make up the metric.
                          required:
                          - name
                          type: object
                          description: A custom metric of that object.
                        target:
                          allOf:
                          - anyOf:
                            - required:
                              - value
                            - not:
                                properties:
                                  type:
                                    enum:
                                    - Value
                          - anyOf:
                            - required:
                              - averageValue
                            - not:
                                properties:
                                  type:
                                    enum:
                                    - AverageValue
                          properties:
                            type:
                              description: '`Value` holds the metric at a level, and `AverageValue` shares it among
                                the pods.'
                              enum:
                              - Value
                              - AverageValue
                              type: string
                            value:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The value to hold the metric at.
                            averageValue:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The value for each pod.
                            averageUtilization:
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                              description: Usage as a percentage of the pods' requests.
                          required:
                          - type
                          type: object
                          description: What to hold it at.
                      required:
                      - describedObject
                      - metric
                      - target
                      type: object
                      description: A custom metric of another object, such as a Service.
                    external:
                      properties:
                        metric:
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                                matchExpressions:
                                  description: Further requirements, which must all hold.
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        maxLength: 317
                                        pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How it is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
                                        description: For `In` and `NotIn`.
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: required when operator is In
                                      rule: self.operator != 'In' || has(self.values)
                                    - fieldPath: .values
                                      message: required when operator is NotIn
                                      rule: self.operator != 'NotIn' || has(self.values)
                                  maxItems: 64
                                  type: array
                              type: object
                              description: Narrows the series that make up the metric.
                          required:
                          - name
                          type: object
                          description: An external metric. Several series are summed.
                        target:
                          oneOf:
                          - required:
                            - value
                          - required:
                            - averageValue
                          properties:
                            type:
                              description: Which kind of target is given.
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The value to hold the metric at.
                            averageValue:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The value for each pod.
                            averageUtilization:
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                              description: Usage as a percentage of the pods' requests.
                          required:
                          - type
                          type: object
                          description: What to hold it at.
                      required:
                      - metric
                      - target
                      type: object
                      description: A metric that belongs to no object, such as a queue's depth.
                    prometheus:
                      properties:
                        query:
                          description: PromQL. Several series are summed.
                          maxLength: 16384
                          minLength: 1
                          type: string
                        server:
                          maxLength: 253
                          minLength: 1
                          pattern: ^[^/%]*[^/%.][^/%]*$
                          type: string
                          description: One of the `servers` in the service's settings. The default is `--prometheus-url`.
                        target:
                          allOf:
                          - anyOf:
                            - required:
                              - value
                            - not:
                                properties:
                                  type:
                                    enum:
                                    - Value
                          - anyOf:
                            - required:
                              - averageValue
                            - not:
                                properties:
                                  type:
                                    enum:
                                    - AverageValue
                          - anyOf:
                            - required:
                              - averageValue
                            - not:
                                properties:
                                  type:
                                    enum:
                                    - Capacity
                          properties:
                            type:
                              description: |-
                                `Value` holds the result at a level, and `AverageValue` shares it among the replicas. `Capacity` shares
                                it too, and trimtab chooses the headroom.
                              enum:
                              - Value
                              - AverageValue
                              - Capacity
                              type: string
                            value:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The value to hold the result at.
                            averageValue:
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                                - []
                                - {}
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                              description: The share of the result for each replica. For `Capacity`, the most that
                                one replica can serve.
                            maxUnserved:
                              maxLength: 16
                              type: string
                              description: |-
                                For `Capacity`: how much of the load may exceed what the ready replicas can serve, from 0.001% to 20%.
                                The default is 0.1%.
                          required:
                          - type
                          type: object
                          x-kubernetes-validations:
                          - message: 'maxUnserved goes only with type: Capacity'
                            rule: '!has(self.maxUnserved) || self.type == ''Capacity'''
                          - message: maxUnserved must be a percentage from 0.001% to 20%, such as 0.1%
                            rule: '!has(self.maxUnserved) || (self.maxUnserved.matches(''^[0-9]+([.][0-9]+)?%$'')
                              && double(self.maxUnserved.replace(''%'', '''')) >= 0.001 && double(self.maxUnserved.replace(''%'',
                              '''')) <= 20.0)'
                          description: What to hold the result at.
                        activation:
                          maxItems: 0
                          maxLength: 64
                          maxProperties: 0
                          minimum: 0
                          not:
                            enum:
                            - true
                            - false
                            - []
                            - {}
                          pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                          description: At or below this the metric is idle, and does not wake a workload. The default
                            is 0.
                        whenEmpty:
                          maxItems: 0
                          maxLength: 64
                          maxProperties: 0
                          minimum: 0
                          not:
                            enum:
                            - true
                            - false
                            - []
                            - {}
                          pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          x-kubernetes-preserve-unknown-fields: true
                          description: The value to assume when there is no series. Without it the count holds.
                            It never covers a failure.
                      required:
                      - query
                      - target
                      type: object
                      description: The result of a query.
                    alert:
                      properties:
                        name:
                          description: The alert's `alertname`.
                          maxLength: 253
                          minLength: 1
                          type: string
                        matchLabels:
                          additionalProperties:
                            maxLength: 1024
                            type: string
                          description: Labels that the alert must have too.
                          maxProperties: 32
                          type: object
                        replicas:
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                          description: The count to propose while the alert fires.
                        add:
                          maximum: 999999
                          minimum: 1
                          pattern: ^[1-9][0-9]{0,5}%?$
                          x-kubernetes-int-or-string: true
                          description: Or a count or percentage to add to what ran when the alert began.
                        repeatSeconds:
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                          description: Add as much again each time the alert has fired for this long.
                        holdSeconds:
                          default: 300
                          description: How long the proposal outlasts the alert.
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        server:
                          maxLength: 253
                          minLength: 1
                          pattern: ^[^/%]*[^/%.][^/%]*$
                          type: string
                          description: 'Whose `ALERTS` to read: one of the `servers` in the service''s settings.'
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of replicas, add
                        rule: '[has(self.replicas), has(self.add)].exists_one(p, p)'
                      description: A floor while an alert fires.
                    schedule:
                      properties:
                        start:
                          description: Five cron fields. The window includes this minute.
                          maxLength: 256
                          pattern: ^\s*(\S+\s+){4}\S+\s*$
                          type: string
                        end:
                          description: The window ends just before this minute.
                          maxLength: 256
                          pattern: ^\s*(\S+\s+){4}\S+\s*$
                          type: string
                        timeZone:
                          default: UTC
                          description: An IANA name, such as Europe/Paris.
                          maxLength: 64
                          type: string
                        minReplicas:
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                          description: A floor while the window is open.
                        maxReplicas:
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                          description: A ceiling while the window is open. It beats every floor, but not the Autoscaler's
                            minReplicas.
                      required:
                      - start
                      - end
                      type: object
                      x-kubernetes-validations:
                      - message: set minReplicas, maxReplicas or both
                        rule: has(self.minReplicas) || has(self.maxReplicas)
                      - message: maxReplicas must be at least minReplicas
                        rule: '!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas'
                      - message: start and end must differ
                        rule: self.start != self.end
                      description: A floor or a ceiling between two cron times.
                    proportional:
                      properties:
                        linear:
                          description: cluster-proportional-autoscaler's linear mode.
                          properties:
                            coresPerReplica:
                              default: 0
                              description: One replica for this many cores. 0 leaves cores out.
                              minimum: 0
                              type: number
                            nodesPerReplica:
                              default: 0
                              description: One replica for this many nodes. The larger of the two counts wins.
                              minimum: 0
                              type: number
                            min:
                              default: 0
                              description: 0 means 1.
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            max:
                              default: 0
                              description: 0 means no limit.
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            preventSinglePointFailure:
                              default: false
                              description: At least 2 replicas when there is more than one node.
                              type: boolean
                            includeUnschedulableNodes:
                              default: false
                              description: Count the nodes that are cordoned or not ready too.
                              type: boolean
                          type: object
                        ladder:
                          description: cluster-proportional-autoscaler's ladder mode. Each rung is [threshold, replicas].
                          properties:
                            coresToReplicas:
                              description: Rungs by cores.
                              items:
                                items:
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                maxItems: 2
                                minItems: 2
                                type: array
                              maxItems: 256
                              type: array
                            nodesToReplicas:
                              description: Rungs by nodes. The larger of the two counts wins.
                              items:
                                items:
                                  maximum: 2147483647
                                  minimum: 0
                                  type: integer
                                maxItems: 2
                                minItems: 2
                                type: array
                              maxItems: 256
                              type: array
                            includeUnschedulableNodes:
                              default: false
                              description: Count the nodes that are cordoned or not ready too.
                              type: boolean
                          type: object
                        configMap:
                          properties:
                            name:
                              description: The ConfigMap's name.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                          required:
                          - name
                          type: object
                          description: cluster-proportional-autoscaler's ConfigMap, in the Autoscaler's namespace.
                            It is read live.
                        nodeSelector:
                          properties:
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that must have exactly these values.
                              maxProperties: 64
                              type: object
                            matchExpressions:
                              description: Further requirements, which must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label.
                                    maxLength: 317
                                    pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: How it is compared.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      maxLength: 63
                                      pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 256
                                    minItems: 1
                                    type: array
                                    description: For `In` and `NotIn`.
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .values
                                  message: required when operator is In
                                  rule: self.operator != 'In' || has(self.values)
                                - fieldPath: .values
                                  message: required when operator is NotIn
                                  rule: self.operator != 'NotIn' || has(self.values)
                              maxItems: 64
                              type: array
                          type: object
                          description: The nodes to count. The default is all.
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of linear, ladder, configMap
                        rule: '[has(self.linear), has(self.ladder), has(self.configMap)].exists_one(p, p)'
                      description: A floor that follows the cluster's size.
                  required:
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: set exactly one of resource, containerResource, pods, object, external, prometheus,
                      alert, schedule, proportional
                    rule: '[has(self.resource), has(self.containerResource), has(self.pods), has(self.object), has(self.external),
                      has(self.prometheus), has(self.alert), has(self.schedule), has(self.proportional)].exists_one(p,
                      p)'
                  - fieldPath: .resource
                    message: required when type is Resource
                    rule: self.type != 'Resource' || has(self.resource)
                  - fieldPath: .containerResource
                    message: required when type is ContainerResource
                    rule: self.type != 'ContainerResource' || has(self.containerResource)
                  - fieldPath: .pods
                    message: required when type is Pods
                    rule: self.type != 'Pods' || has(self.pods)
                  - fieldPath: .object
                    message: required when type is Object
                    rule: self.type != 'Object' || has(self.object)
                  - fieldPath: .external
                    message: required when type is External
                    rule: self.type != 'External' || has(self.external)
                  - fieldPath: .prometheus
                    message: required when type is Prometheus
                    rule: self.type != 'Prometheus' || has(self.prometheus)
                  - fieldPath: .alert
                    message: required when type is Alert
                    rule: self.type != 'Alert' || has(self.alert)
                  - fieldPath: .schedule
                    message: required when type is Schedule
                    rule: self.type != 'Schedule' || has(self.schedule)
                  - fieldPath: .proportional
                    message: required when type is Proportional
                    rule: self.type != 'Proportional' || has(self.proportional)
                maxItems: 32
                type: array
              behavior:
                properties:
                  scaleUp:
                    properties:
                      stabilizationWindowSeconds:
                        maximum: 3600
                        minimum: 0
                        type: integer
                        description: Move only as far as every proposal in this window agrees. The default is 0
                          up and 300 down.
                      selectPolicy:
                        enum:
                        - Max
                        - Min
                        - Disabled
                        type: string
                        description: 'Which policy applies: by default the one that allows the biggest move.'
                      policies:
                        items:
                          properties:
                            type:
                              description: Whether `value` is a count or a percentage of the replicas.
                              enum:
                              - Pods
                              - Percent
                              type: string
                            value:
                              description: The most that the count may move in a period.
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            periodSeconds:
                              description: That period's length.
                              maximum: 1800
                              minimum: 1
                              type: integer
                          required:
                          - type
                          - value
                          - periodSeconds
                          type: object
                        maxItems: 16
                        minItems: 1
                        type: array
                        description: How far the count may move in a period.
                      tolerance:
                        maxItems: 0
                        maxLength: 64
                        maxProperties: 0
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                          - []
                          - {}
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                        description: The fraction by which a metric may miss its target before the count moves.
                          The default is 0.1.
                    type: object
                    description: For adding replicas.
                  scaleDown:
                    properties:
                      stabilizationWindowSeconds:
                        maximum: 3600
                        minimum: 0
                        type: integer
                        description: Move only as far as every proposal in this window agrees. The default is 0
                          up and 300 down.
                      selectPolicy:
                        enum:
                        - Max
                        - Min
                        - Disabled
                        type: string
                        description: 'Which policy applies: by default the one that allows the biggest move.'
                      policies:
                        items:
                          properties:
                            type:
                              description: Whether `value` is a count or a percentage of the replicas.
                              enum:
                              - Pods
                              - Percent
                              type: string
                            value:
                              description: The most that the count may move in a period.
                              maximum: 2147483647
                              minimum: 1
                              type: integer
                            periodSeconds:
                              description: That period's length.
                              maximum: 1800
                              minimum: 1
                              type: integer
                          required:
                          - type
                          - value
                          - periodSeconds
                          type: object
                        maxItems: 16
                        minItems: 1
                        type: array
                        description: How far the count may move in a period.
                      tolerance:
                        maxItems: 0
                        maxLength: 64
                        maxProperties: 0
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                          - []
                          - {}
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                        description: The fraction by which a metric may miss its target before the count moves.
                          The default is 0.1.
                    type: object
                    description: For removing replicas.
                type: object
                description: Windows and rate limits. As in the HPA, leaving it out differs from `{}`.
              idleSeconds:
                maximum: 2147483647
                minimum: 0
                type: integer
                description: |-
                  With minReplicas: 0, how long every metric must be seen idle before the last replica goes. The default
                  is 300.
              fallback:
                properties:
                  afterSeconds:
                    default: 120
                    description: How long a metric must fail before the floor begins, and work before it ends.
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  replicas:
                    description: The floor.
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                required:
                - replicas
                type: object
                description: A floor for when a metric has been failing for `afterSeconds`.
              maxReplicasFrom:
                properties:
                  query:
                    description: PromQL. Several series are summed.
                    maxLength: 16384
                    minLength: 1
                    type: string
                  server:
                    maxLength: 253
                    minLength: 1
                    pattern: ^[^/%]*[^/%.][^/%]*$
                    type: string
                    description: One of the `servers` in the service's settings. The default is `--prometheus-url`.
                required:
                - query
                type: object
                description: A ceiling from a query, such as a topic's partitions. On a failure, its last value
                  stands.
              surgeOnDrain:
                type: boolean
                description: Before the nodes role evicts one of the workload's pods, add a replica and wait until
                  it is ready.
              forecast:
                properties:
                  mode:
                    description: '`Active` proposes a count, and `Observe` only reports it.'
                    enum:
                    - Active
                    - Observe
                    type: string
                    default: Active
                  timeZone:
                    default: UTC
                    description: Whose days and weeks the load follows, such as Europe/Paris.
                    maxLength: 64
                    type: string
                  startupSeconds:
                    maximum: 3600
                    minimum: 1
                    type: integer
                    description: From asking for a pod to its being ready. By default it is measured from the workload's
                      pods.
                type: object
                description: Also propose the count for the load that is expected when a pod started now would be
                  ready.
            required:
            - scaleTargetRef
            - maxReplicas
            type: object
            x-kubernetes-validations:
            - message: 'with minReplicas: 0, nothing here could wake the workload. Add an Object, External, Prometheus,
                Alert or Proportional metric, or a Schedule with minReplicas'
              rule: self.minReplicas > 0 || (has(self.metrics) && self.metrics.exists(m, !(m.type in ['Resource',
                'ContainerResource', 'Pods']) && (!has(m.schedule) || (has(m.schedule.minReplicas) && m.schedule.minReplicas
                > 0))))
            - message: 'with minReplicas: 0, behavior.scaleUp.selectPolicy: Disabled could never wake the workload'
              rule: self.minReplicas > 0 || !has(self.behavior) || !has(self.behavior.scaleUp) || !has(self.behavior.scaleUp.selectPolicy)
                || self.behavior.scaleUp.selectPolicy != 'Disabled'
            - message: nothing here can be forecast. Add CPU, a Pods metric, or a total with an AverageValue or
                Capacity target, or remove `forecast`
              rule: '!has(self.forecast) || !has(self.metrics) || size(self.metrics) == 0 || self.metrics.exists(m,
                has(m.pods) || (has(m.resource) && m.resource.name == ''cpu'') || (has(m.containerResource) && m.containerResource.name
                == ''cpu'') || (has(m.prometheus) && m.prometheus.target.type != ''Value'') || (has(m.object) &&
                m.object.target.type != ''Value'') || (has(m.external) && m.external.target.type != ''Value''))'
            - fieldPath: .maxReplicas
              message: must be at least minReplicas
              rule: self.minReplicas <= self.maxReplicas
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this was made from.
              reference:
                type: string
                description: The workload, as Kind/name.
              currentReplicas:
                type: integer
                description: The workload's count.
              desiredReplicas:
                type: integer
                description: What trimtab decided, also in Observe mode.
              state:
                type: string
                description: In a word, what the Autoscaler is doing or what stops it. The conditions say more.
              winner:
                type: string
                description: The metric with the largest proposal.
              summary:
                maxLength: 2048
                type: string
                description: Each metric's value against its target.
              explanation:
                description: What shaped the decision, a sentence each, in the order applied.
                items:
                  maxLength: 2048
                  type: string
                maxItems: 16
                type: array
              nextChangeTime:
                format: date-time
                type: string
                description: When a window, rate limit, hold, schedule or pause next lets the count move, if one
                  is holding it.
              observedTime:
                format: date-time
                type: string
                description: When the decision shown here was made. The leader decides more often than it writes.
              refreshed:
                type: string
                description: The value of the annotation trimtab.dev/refresh that this status answers.
              memory:
                description: What a new leader needs in order to carry on.
                properties:
                  asleep:
                    description: trimtab set the count to 0, and may wake it. Any other 0 is a person's pause.
                    type: boolean
                  writing:
                    description: The last of `recentChanges` is about to be made.
                    type: boolean
                  ownReplicas:
                    type: integer
                    description: The count that trimtab last left the workload at.
                  idleSince:
                    format: date-time
                    type: string
                    description: Since when every metric has been idle.
                  idleSeenUntil:
                    format: date-time
                    type: string
                    description: Until when that was seen. Time that nobody watched does not count.
                  failingSince:
                    format: date-time
                    type: string
                    description: Since when a metric has been failing, for `fallback`.
                  maxReplicasFrom:
                    type: integer
                    description: That query's last result.
                  alerts:
                    description: The alerts that are firing or held.
                    items:
                      properties:
                        key:
                          description: Which Alert metric this is.
                          type: string
                        baseReplicas:
                          description: What ran when the alert began.
                          type: integer
                        since:
                          description: When its latest addition was made.
                          format: date-time
                          type: string
                        steps:
                          description: How many additions it has made.
                          type: integer
                        ended:
                          format: date-time
                          type: string
                          description: When it stopped firing.
                      required:
                      - key
                      - baseReplicas
                      - since
                      type: object
                    maxItems: 32
                    type: array
                  surge:
                    properties:
                      fromReplicas:
                        description: The count that the workload would have had.
                        type: integer
                      toReplicas:
                        description: The count with the spare replicas.
                        type: integer
                    required:
                    - fromReplicas
                    - toReplicas
                    type: object
                    description: What was added for a node's drain, and goes again after it.
                type: object
              lastScaleTime:
                format: date-time
                type: string
                description: When trimtab last changed the count.
              currentMetrics:
                description: As in an HPA's status, for the five types that it has.
                items:
                  properties:
                    type:
                      description: Which of the fields below is set.
                      enum:
                      - Resource
                      - ContainerResource
                      - Pods
                      - Object
                      - External
                      - Prometheus
                      - Alert
                      - Schedule
                      - Proportional
                      type: string
                    resource:
                      properties:
                        name:
                          type: string
                          description: As in the spec.
                        container:
                          type: string
                          description: As in the spec.
                        describedObject:
                          properties:
                            apiVersion:
                              description: Only the group counts. Empty means whichever group has the kind.
                              maxLength: 317
                              type: string
                            kind:
                              description: Such as Deployment.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          description: As in the spec.
                        metric:
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                                matchExpressions:
                                  description: Further requirements, which must all hold.
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        maxLength: 317
                                        pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How it is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
                                        description: For `In` and `NotIn`.
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: required when operator is In
                                      rule: self.operator != 'In' || has(self.values)
                                    - fieldPath: .values
                                      message: required when operator is NotIn
                                      rule: self.operator != 'NotIn' || has(self.values)
                                  maxItems: 64
                                  type: array
                              type: object
                              description: Narrows the series that make up the metric.
                          required:
                          - name
                          type: object
                          description: As in the spec.
                        current:
                          properties:
                            value:
                              type: string
                              description: For the workload as a whole.
                            averageValue:
                              type: string
                              description: For each pod.
                            averageUtilization:
                              type: integer
                              description: As a percentage of the pods' requests, or of `referenceRequest`.
                          type: object
                          description: What was measured.
                      required:
                      - current
                      type: object
                      description: For the type Resource.
                    containerResource:
                      properties:
                        name:
                          type: string
                          description: As in the spec.
                        container:
                          type: string
                          description: As in the spec.
                        describedObject:
                          properties:
                            apiVersion:
                              description: Only the group counts. Empty means whichever group has the kind.
                              maxLength: 317
                              type: string
                            kind:
                              description: Such as Deployment.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          description: As in the spec.
                        metric:
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                                matchExpressions:
                                  description: Further requirements, which must all hold.
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        maxLength: 317
                                        pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How it is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
                                        description: For `In` and `NotIn`.
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: required when operator is In
                                      rule: self.operator != 'In' || has(self.values)
                                    - fieldPath: .values
                                      message: required when operator is NotIn
                                      rule: self.operator != 'NotIn' || has(self.values)
                                  maxItems: 64
                                  type: array
                              type: object
                              description: Narrows the series that make up the metric.
                          required:
                          - name
                          type: object
                          description: As in the spec.
                        current:
                          properties:
                            value:
                              type: string
                              description: For the workload as a whole.
                            averageValue:
                              type: string
                              description: For each pod.
                            averageUtilization:
                              type: integer
                              description: As a percentage of the pods' requests, or of `referenceRequest`.
                          type: object
                          description: What was measured.
                      required:
                      - current
                      type: object
                      description: For the type ContainerResource.
                    pods:
                      properties:
                        name:
                          type: string
                          description: As in the spec.
                        container:
                          type: string
                          description: As in the spec.
                        describedObject:
                          properties:
                            apiVersion:
                              description: Only the group counts. Empty means whichever group has the kind.
                              maxLength: 317
                              type: string
                            kind:
                              description: Such as Deployment.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          description: As in the spec.
                        metric:
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                                matchExpressions:
                                  description: Further requirements, which must all hold.
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        maxLength: 317
                                        pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How it is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
                                        description: For `In` and `NotIn`.
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: required when operator is In
                                      rule: self.operator != 'In' || has(self.values)
                                    - fieldPath: .values
                                      message: required when operator is NotIn
                                      rule: self.operator != 'NotIn' || has(self.values)
                                  maxItems: 64
                                  type: array
                              type: object
                              description: Narrows the series that make up the metric.
                          required:
                          - name
                          type: object
                          description: As in the spec.
                        current:
                          properties:
                            value:
                              type: string
                              description: For the workload as a whole.
                            averageValue:
                              type: string
                              description: For each pod.
                            averageUtilization:
                              type: integer
                              description: As a percentage of the pods' requests, or of `referenceRequest`.
                          type: object
                          description: What was measured.
                      required:
                      - current
                      type: object
                      description: For the type Pods.
                    object:
                      properties:
                        name:
                          type: string
                          description: As in the spec.
                        container:
                          type: string
                          description: As in the spec.
                        describedObject:
                          properties:
                            apiVersion:
                              description: Only the group counts. Empty means whichever group has the kind.
                              maxLength: 317
                              type: string
                            kind:
                              description: Such as Deployment.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          description: As in the spec.
                        metric:
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                                matchExpressions:
                                  description: Further requirements, which must all hold.
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        maxLength: 317
                                        pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How it is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
                                        description: For `In` and `NotIn`.
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: required when operator is In
                                      rule: self.operator != 'In' || has(self.values)
                                    - fieldPath: .values
                                      message: required when operator is NotIn
                                      rule: self.operator != 'NotIn' || has(self.values)
                                  maxItems: 64
                                  type: array
                              type: object
                              description: Narrows the series that make up the metric.
                          required:
                          - name
                          type: object
                          description: As in the spec.
                        current:
                          properties:
                            value:
                              type: string
                              description: For the workload as a whole.
                            averageValue:
                              type: string
                              description: For each pod.
                            averageUtilization:
                              type: integer
                              description: As a percentage of the pods' requests, or of `referenceRequest`.
                          type: object
                          description: What was measured.
                      required:
                      - current
                      type: object
                      description: For the type Object.
                    external:
                      properties:
                        name:
                          type: string
                          description: As in the spec.
                        container:
                          type: string
                          description: As in the spec.
                        describedObject:
                          properties:
                            apiVersion:
                              description: Only the group counts. Empty means whichever group has the kind.
                              maxLength: 317
                              type: string
                            kind:
                              description: Such as Deployment.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                          description: As in the spec.
                        metric:
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              properties:
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                                matchExpressions:
                                  description: Further requirements, which must all hold.
                                  items:
                                    properties:
                                      key:
                                        description: The label.
                                        maxLength: 317
                                        pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How it is compared.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
                                        description: For `In` and `NotIn`.
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .values
                                      message: required when operator is In
                                      rule: self.operator != 'In' || has(self.values)
                                    - fieldPath: .values
                                      message: required when operator is NotIn
                                      rule: self.operator != 'NotIn' || has(self.values)
                                  maxItems: 64
                                  type: array
                              type: object
                              description: Narrows the series that make up the metric.
                          required:
                          - name
                          type: object
                          description: As in the spec.
                        current:
                          properties:
                            value:
                              type: string
                              description: For the workload as a whole.
                            averageValue:
                              type: string
                              description: For each pod.
                            averageUtilization:
                              type: integer
                              description: As a percentage of the pods' requests, or of `referenceRequest`.
                          type: object
                          description: What was measured.
                      required:
                      - current
                      type: object
                      description: For the type External.
                  required:
                  - type
                  type: object
                maxItems: 32
                type: array
              proposals:
                description: |-
                  For each metric, the forecast and a surge: its value, its target, and the count that it asks for or why
                  it cannot.
                items:
                  properties:
                    name:
                      description: The entry's name.
                      type: string
                    type:
                      description: The entry's type.
                      type: string
                    source:
                      maxLength: 2048
                      type: string
                      description: The rule and query, the request, the window or the parameters behind the proposal.
                    value:
                      type: string
                      description: What was measured.
                    target:
                      type: string
                      description: What the value is compared with.
                    replicas:
                      type: integer
                      description: The floor that it proposes.
                    ceiling:
                      type: integer
                      description: The ceiling that it proposes.
                    error:
                      maxLength: 2048
                      type: string
                      description: Why it has no proposal.
                    note:
                      maxLength: 2048
                      type: string
                      description: Anything else that bears on the proposal.
                  required:
                  - name
                  - type
                  type: object
                maxItems: 34
                type: array
              forecast:
                description: 'For each metric that is forecast: what is expected, and the forecast''s record.'
                items:
                  properties:
                    metric:
                      description: The entry that is forecast.
                      type: string
                    standing:
                      description: '`Trusted`, or why it steps aside: `NotEnoughHistory` or `WorseThanReacting`.'
                      type: string
                    expectedLoad:
                      type: string
                      description: |-
                        The workload's total when a pod started now would be ready. For a Utilization target, the sum of the
                        pods' percentages.
                    replicas:
                      type: integer
                      description: The count for that load, with a margin from past errors.
                    startupSeconds:
                      type: integer
                      description: How far ahead it looks.
                    historySeconds:
                      description: How much history it has, without the gaps.
                      type: integer
                    error:
                      type: string
                      description: Its mean miss, as a percentage of the load.
                    reactingError:
                      type: string
                      description: The same for taking the present load for the future one.
                    saving:
                      type: string
                      description: The percentage of pod-hours that it saves on the best way of reacting, in a backtest.
                    summary:
                      description: Its record, in words.
                      maxLength: 2048
                      type: string
                  required:
                  - metric
                  - standing
                  type: object
                maxItems: 32
                type: array
              tuning:
                description: 'For each Capacity target: what trimtab chose.'
                items:
                  properties:
                    metric:
                      description: The entry with the Capacity target.
                      type: string
                    headroom:
                      type: string
                      description: Capacity beyond the present load, as a percentage of it.
                    holdSeconds:
                      type: integer
                      description: How long a count is kept after the load that needed it.
                    minReplicas:
                      type: integer
                      description: The learned minimum.
                    usesForecast:
                      description: Whether these settings go with the forecast, or with reacting alone.
                      type: boolean
                    unserved:
                      type: string
                      description: The percentage of load that these settings left unserved in the backtest.
                    historySeconds:
                      description: How much history they were chosen from, without the gaps.
                      type: integer
                    summary:
                      description: What was chosen, in words.
                      maxLength: 2048
                      type: string
                  required:
                  - metric
                  type: object
                maxItems: 32
                type: array
              expected:
                description: |-
                  The higher counts that the forecast and schedules call for in the next 30 minutes, soonest first. The
                  nodes role prepares for them.
                items:
                  properties:
                    time:
                      description: From when.
                      format: date-time
                      type: string
                    replicas:
                      description: The count that is expected then.
                      type: integer
                  required:
                  - time
                  - replicas
                  type: object
                maxItems: 8
                type: array
              decisions:
                description: The last few changes, oldest first, each with its reason.
                items:
                  properties:
                    time:
                      description: When the count changed.
                      format: date-time
                      type: string
                    fromReplicas:
                      description: The count before.
                      type: integer
                    toReplicas:
                      description: The count after.
                      type: integer
                    reason:
                      description: Why, in a sentence.
                      maxLength: 2048
                      type: string
                  required:
                  - time
                  - fromReplicas
                  - toReplicas
                  - reason
                  type: object
                maxItems: 10
                type: array
              recentChanges:
                description: The changes that rate limits still count, so that the limits hold across a restart.
                items:
                  properties:
                    time:
                      description: When the count changed.
                      format: date-time
                      type: string
                    fromReplicas:
                      description: The count before.
                      type: integer
                    toReplicas:
                      description: The count after.
                      type: integer
                  required:
                  - time
                  - fromReplicas
                  - toReplicas
                  type: object
                maxItems: 64
                type: array
              conditions:
                description: What is well and what is not, each with a reason and a message.
                items:
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in a word.
                      type: string
                    message:
                      description: Why, in a sentence.
                      maxLength: 2048
                      type: string
                    observedGeneration:
                      type: integer
                      description: The generation of the spec that this was made from.
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
