# Written by deploy/generate.py. Run `make generate` to renew it.
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: autoscalers.trimtab.dev
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: trimtab.dev
  names:
    categories:
    - trimtab
    kind: Autoscaler
    plural: autoscalers
    singular: autoscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.reference
      name: Reference
      type: string
    - jsonPath: .spec.minReplicas
      name: Min
      type: integer
    - jsonPath: .spec.maxReplicas
      name: Max
      type: integer
    - jsonPath: .status.currentReplicas
      name: Replicas
      type: integer
    - jsonPath: .status.desiredReplicas
      name: Desired
      type: integer
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.winner
      name: Winner
      type: string
    - jsonPath: .status.summary
      name: Targets
      type: string
    - jsonPath: .spec.mode
      name: Mode
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: Scales one workload to the largest count that its metrics propose.
            properties:
              behavior:
                description: Windows and rate limits. As in the HPA, leaving it out differs from `{}`.
                properties:
                  scaleDown:
                    description: For removing replicas.
                    properties:
                      policies:
                        description: How far the count may move in a period.
                        items:
                          properties:
                            periodSeconds:
                              description: That period's length.
                              maximum: 1800
                              minimum: 1
                              type: integer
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
                          required:
                          - type
                          - value
                          - periodSeconds
                          type: object
                        maxItems: 16
                        minItems: 1
                        type: array
                      selectPolicy:
                        description: 'Which policy applies: by default the one that allows the biggest move.'
                        enum:
                        - Max
                        - Min
                        - Disabled
                        type: string
                      stabilizationWindowSeconds:
                        description: Move only as far as every proposal in this window agrees. The default is 0
                          up and 300 down.
                        maximum: 3600
                        minimum: 0
                        type: integer
                      tolerance:
                        description: The fraction by which a metric may miss its target before the count moves.
                          The default is 0.1.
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
                    type: object
                  scaleUp:
                    description: For adding replicas.
                    properties:
                      policies:
                        description: How far the count may move in a period.
                        items:
                          properties:
                            periodSeconds:
                              description: That period's length.
                              maximum: 1800
                              minimum: 1
                              type: integer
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
                          required:
                          - type
                          - value
                          - periodSeconds
                          type: object
                        maxItems: 16
                        minItems: 1
                        type: array
                      selectPolicy:
                        description: 'Which policy applies: by default the one that allows the biggest move.'
                        enum:
                        - Max
                        - Min
                        - Disabled
                        type: string
                      stabilizationWindowSeconds:
                        description: Move only as far as every proposal in this window agrees. The default is 0
                          up and 300 down.
                        maximum: 3600
                        minimum: 0
                        type: integer
                      tolerance:
                        description: The fraction by which a metric may miss its target before the count moves.
                          The default is 0.1.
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
                    type: object
                type: object
              fallback:
                description: A floor for when a metric has been failing for `afterSeconds`.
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
              forecast:
                description: Also propose the count for the load that is expected when a pod started now would be
                  ready.
                properties:
                  mode:
                    default: Active
                    description: '`Active` proposes a count, and `Observe` only reports it.'
                    enum:
                    - Active
                    - Observe
                    type: string
                  startupSeconds:
                    description: From asking for a pod to its being ready. By default it is measured from the workload's
                      pods.
                    maximum: 3600
                    minimum: 1
                    type: integer
                  timeZone:
                    default: UTC
                    description: Whose days and weeks the load follows, such as Europe/Paris.
                    maxLength: 64
                    type: string
                type: object
              idleSeconds:
                description: |-
                  With minReplicas: 0, how long every metric must be seen idle before the last replica goes. The default
                  is 300.
                maximum: 2147483647
                minimum: 0
                type: integer
              maxReplicas:
                description: The most replicas to run.
                maximum: 2147483647
                minimum: 1
                type: integer
              maxReplicasFrom:
                description: A ceiling from a query, such as a topic's partitions. On a failure, its last value
                  stands.
                properties:
                  query:
                    description: PromQL. Several series are summed.
                    maxLength: 16384
                    minLength: 1
                    type: string
                  server:
                    description: One of the `servers` in the service's settings. The default is `--prometheus-url`.
                    maxLength: 253
                    minLength: 1
                    pattern: ^[^/%]*[^/%.][^/%]*$
                    type: string
                required:
                - query
                type: object
              metrics:
                description: Each proposes a count, and the largest wins. With none, CPU is held at 80% of its request.
                items:
                  properties:
                    alert:
                      description: A floor while an alert fires.
                      properties:
                        add:
                          description: Or a count or percentage to add to what ran when the alert began.
                          maximum: 999999
                          minimum: 1
                          pattern: ^[1-9][0-9]{0,5}%?$
                          x-kubernetes-int-or-string: true
                        holdSeconds:
                          default: 300
                          description: How long the proposal outlasts the alert.
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        matchLabels:
                          additionalProperties:
                            maxLength: 1024
                            type: string
                          description: Labels that the alert must have too.
                          maxProperties: 32
                          type: object
                        name:
                          description: The alert's `alertname`.
                          maxLength: 253
                          minLength: 1
                          type: string
                        repeatSeconds:
                          description: Add as much again each time the alert has fired for this long.
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        replicas:
                          description: The count to propose while the alert fires.
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        server:
                          description: 'Whose `ALERTS` to read: one of the `servers` in the service''s settings.'
                          maxLength: 253
                          minLength: 1
                          pattern: ^[^/%]*[^/%.][^/%]*$
                          type: string
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of replicas, add
                        rule: '[has(self.replicas), has(self.add)].exists_one(p, p)'
                    containerResource:
                      description: One container's CPU or memory.
                      properties:
                        container:
                          description: The one container of each pod that counts.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[^/%]*[^/%.][^/%]*$
                          type: string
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
                          description: The average use to hold the pods at.
                          oneOf:
                          - required:
                            - averageUtilization
                          - required:
                            - averageValue
                          properties:
                            averageUtilization:
                              description: Usage as a percentage of the pods' requests.
                              maximum: 2147483647
                              minimum: 1
                              type: integer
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
                            referenceRequest:
                              description: |-
                                What `averageUtilization` is a percentage of, for one pod or the one container, in place of its
                                request. A Sizer may then change the request without moving the count.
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
                            type:
                              description: Which kind of target is given.
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: The value to hold the metric at.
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
                          required:
                          - type
                          type: object
                      required:
                      - name
                      - target
                      - container
                      type: object
                    external:
                      description: A metric that belongs to no object, such as a queue's depth.
                      properties:
                        metric:
                          description: An external metric. Several series are summed.
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the series that make up the metric.
                              properties:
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
                                        description: For `In` and `NotIn`.
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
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
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        target:
                          description: What to hold it at.
                          oneOf:
                          - required:
                            - value
                          - required:
                            - averageValue
                          properties:
                            averageUtilization:
                              description: Usage as a percentage of the pods' requests.
                              maximum: 2147483647
                              minimum: 1
                              type: integer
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
                            type:
                              description: Which kind of target is given.
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: The value to hold the metric at.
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
                          required:
                          - type
                          type: object
                      required:
                      - metric
                      - target
                      type: object
                    name:
                      description: What status and events call this entry. The default is the metric's own name,
                        or its type.
                      maxLength: 253
                      minLength: 1
                      pattern: ^[^/%]*[^/%.][^/%]*$
                      type: string
                    object:
                      description: A custom metric of another object, such as a Service.
                      properties:
                        describedObject:
                          description: What the metric is about, in the same namespace.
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
                        metric:
                          description: A custom metric of that object.
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the series that make up the metric.
                              properties:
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
                                        description: For `In` and `NotIn`.
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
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
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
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
                          description: What to hold it at.
                          properties:
                            averageUtilization:
                              description: Usage as a percentage of the pods' requests.
                              maximum: 2147483647
                              minimum: 1
                              type: integer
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
                            type:
                              description: '`Value` holds the metric at a level, and `AverageValue` shares it among
                                the pods.'
                              enum:
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: The value to hold the metric at.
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
                          required:
                          - type
                          type: object
                      required:
                      - describedObject
                      - metric
                      - target
                      type: object
                    pods:
                      description: A custom metric, averaged over the pods.
                      properties:
                        metric:
                          description: A custom metric of each pod.
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the series that make up the metric.
                              properties:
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
                                        description: For `In` and `NotIn`.
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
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
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        target:
                          description: The average to hold the pods at.
                          properties:
                            averageUtilization:
                              description: Usage as a percentage of the pods' requests.
                              maximum: 2147483647
                              minimum: 1
                              type: integer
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
                            type:
                              description: Which kind of target is given.
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: The value to hold the metric at.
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
                          required:
                          - type
                          - averageValue
                          type: object
                      required:
                      - metric
                      - target
                      type: object
                    prometheus:
                      description: The result of a query.
                      properties:
                        activation:
                          description: At or below this the metric is idle, and does not wake a workload. The default
                            is 0.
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
                        query:
                          description: PromQL. Several series are summed.
                          maxLength: 16384
                          minLength: 1
                          type: string
                        server:
                          description: One of the `servers` in the service's settings. The default is `--prometheus-url`.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[^/%]*[^/%.][^/%]*$
                          type: string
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
                          description: What to hold the result at.
                          properties:
                            averageValue:
                              description: The share of the result for each replica. For `Capacity`, the most that
                                one replica can serve.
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
                            maxUnserved:
                              description: |-
                                For `Capacity`: how much of the load may exceed what the ready replicas can serve, from 0.001% to 20%.
                                The default is 0.1%.
                              maxLength: 16
                              type: string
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
                              description: The value to hold the result at.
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
                        whenEmpty:
                          description: The value to assume when there is no series. Without it the count holds.
                            It never covers a failure.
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
                      required:
                      - query
                      - target
                      type: object
                    proportional:
                      description: A floor that follows the cluster's size.
                      properties:
                        configMap:
                          description: cluster-proportional-autoscaler's ConfigMap, in the Autoscaler's namespace.
                            It is read live.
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
                            includeUnschedulableNodes:
                              default: false
                              description: Count the nodes that are cordoned or not ready too.
                              type: boolean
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
                          type: object
                        linear:
                          description: cluster-proportional-autoscaler's linear mode.
                          properties:
                            coresPerReplica:
                              default: 0
                              description: One replica for this many cores. 0 leaves cores out.
                              minimum: 0
                              type: number
                            includeUnschedulableNodes:
                              default: false
                              description: Count the nodes that are cordoned or not ready too.
                              type: boolean
                            max:
                              default: 0
                              description: 0 means no limit.
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            min:
                              default: 0
                              description: 0 means 1.
                              maximum: 2147483647
                              minimum: 0
                              type: integer
                            nodesPerReplica:
                              default: 0
                              description: One replica for this many nodes. The larger of the two counts wins.
                              minimum: 0
                              type: number
                            preventSinglePointFailure:
                              default: false
                              description: At least 2 replicas when there is more than one node.
                              type: boolean
                          type: object
                        nodeSelector:
                          description: The nodes to count. The default is all.
                          properties:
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
                                    description: For `In` and `NotIn`.
                                    items:
                                      maxLength: 63
                                      pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 256
                                    minItems: 1
                                    type: array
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
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that must have exactly these values.
                              maxProperties: 64
                              type: object
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of linear, ladder, configMap
                        rule: '[has(self.linear), has(self.ladder), has(self.configMap)].exists_one(p, p)'
                    resource:
                      description: The pods' CPU or memory.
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
                          description: The average use to hold the pods at.
                          oneOf:
                          - required:
                            - averageUtilization
                          - required:
                            - averageValue
                          properties:
                            averageUtilization:
                              description: Usage as a percentage of the pods' requests.
                              maximum: 2147483647
                              minimum: 1
                              type: integer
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
                            referenceRequest:
                              description: |-
                                What `averageUtilization` is a percentage of, for one pod or the one container, in place of its
                                request. A Sizer may then change the request without moving the count.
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
                            type:
                              description: Which kind of target is given.
                              enum:
                              - Utilization
                              - Value
                              - AverageValue
                              type: string
                            value:
                              description: The value to hold the metric at.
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
                          required:
                          - type
                          type: object
                      required:
                      - name
                      - target
                      type: object
                    schedule:
                      description: A floor or a ceiling between two cron times.
                      properties:
                        end:
                          description: The window ends just before this minute.
                          maxLength: 256
                          pattern: ^\s*(\S+\s+){4}\S+\s*$
                          type: string
                        maxReplicas:
                          description: A ceiling while the window is open. It beats every floor, but not the Autoscaler's
                            minReplicas.
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        minReplicas:
                          description: A floor while the window is open.
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        start:
                          description: Five cron fields. The window includes this minute.
                          maxLength: 256
                          pattern: ^\s*(\S+\s+){4}\S+\s*$
                          type: string
                        timeZone:
                          default: UTC
                          description: An IANA name, such as Europe/Paris.
                          maxLength: 64
                          type: string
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
              minReplicas:
                default: 1
                description: The fewest replicas to keep. With 0, the workload sleeps when it is idle.
                maximum: 2147483647
                minimum: 0
                type: integer
              mode:
                default: Active
                description: Observe decides and reports, and changes nothing.
                enum:
                - Active
                - Observe
                type: string
              scaleTargetRef:
                description: 'The workload: any kind with a scale subresource, in the same namespace.'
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
              surgeOnDrain:
                description: Before the nodes role evicts one of the workload's pods, add a replica and wait until
                  it is ready.
                type: boolean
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
              conditions:
                description: What is well and what is not, each with a reason and a message.
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in a sentence.
                      maxLength: 2048
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this was made from.
                      type: integer
                    reason:
                      description: Why, in a word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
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
              currentMetrics:
                description: As in an HPA's status, for the five types that it has.
                items:
                  properties:
                    containerResource:
                      description: For the type ContainerResource.
                      properties:
                        container:
                          description: As in the spec.
                          type: string
                        current:
                          description: What was measured.
                          properties:
                            averageUtilization:
                              description: As a percentage of the pods' requests, or of `referenceRequest`.
                              type: integer
                            averageValue:
                              description: For each pod.
                              type: string
                            value:
                              description: For the workload as a whole.
                              type: string
                          type: object
                        describedObject:
                          description: As in the spec.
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
                        metric:
                          description: As in the spec.
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the series that make up the metric.
                              properties:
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
                                        description: For `In` and `NotIn`.
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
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
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        name:
                          description: As in the spec.
                          type: string
                      required:
                      - current
                      type: object
                    external:
                      description: For the type External.
                      properties:
                        container:
                          description: As in the spec.
                          type: string
                        current:
                          description: What was measured.
                          properties:
                            averageUtilization:
                              description: As a percentage of the pods' requests, or of `referenceRequest`.
                              type: integer
                            averageValue:
                              description: For each pod.
                              type: string
                            value:
                              description: For the workload as a whole.
                              type: string
                          type: object
                        describedObject:
                          description: As in the spec.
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
                        metric:
                          description: As in the spec.
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the series that make up the metric.
                              properties:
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
                                        description: For `In` and `NotIn`.
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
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
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        name:
                          description: As in the spec.
                          type: string
                      required:
                      - current
                      type: object
                    object:
                      description: For the type Object.
                      properties:
                        container:
                          description: As in the spec.
                          type: string
                        current:
                          description: What was measured.
                          properties:
                            averageUtilization:
                              description: As a percentage of the pods' requests, or of `referenceRequest`.
                              type: integer
                            averageValue:
                              description: For each pod.
                              type: string
                            value:
                              description: For the workload as a whole.
                              type: string
                          type: object
                        describedObject:
                          description: As in the spec.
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
                        metric:
                          description: As in the spec.
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the series that make up the metric.
                              properties:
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
                                        description: For `In` and `NotIn`.
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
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
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        name:
                          description: As in the spec.
                          type: string
                      required:
                      - current
                      type: object
                    pods:
                      description: For the type Pods.
                      properties:
                        container:
                          description: As in the spec.
                          type: string
                        current:
                          description: What was measured.
                          properties:
                            averageUtilization:
                              description: As a percentage of the pods' requests, or of `referenceRequest`.
                              type: integer
                            averageValue:
                              description: For each pod.
                              type: string
                            value:
                              description: For the workload as a whole.
                              type: string
                          type: object
                        describedObject:
                          description: As in the spec.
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
                        metric:
                          description: As in the spec.
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the series that make up the metric.
                              properties:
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
                                        description: For `In` and `NotIn`.
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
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
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        name:
                          description: As in the spec.
                          type: string
                      required:
                      - current
                      type: object
                    resource:
                      description: For the type Resource.
                      properties:
                        container:
                          description: As in the spec.
                          type: string
                        current:
                          description: What was measured.
                          properties:
                            averageUtilization:
                              description: As a percentage of the pods' requests, or of `referenceRequest`.
                              type: integer
                            averageValue:
                              description: For each pod.
                              type: string
                            value:
                              description: For the workload as a whole.
                              type: string
                          type: object
                        describedObject:
                          description: As in the spec.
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
                        metric:
                          description: As in the spec.
                          properties:
                            name:
                              description: As the metrics API calls it.
                              maxLength: 253
                              minLength: 1
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the series that make up the metric.
                              properties:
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
                                        description: For `In` and `NotIn`.
                                        items:
                                          maxLength: 63
                                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                                        maxItems: 256
                                        minItems: 1
                                        type: array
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
                                matchLabels:
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  description: Labels that must have exactly these values.
                                  maxProperties: 64
                                  type: object
                              type: object
                          required:
                          - name
                          type: object
                        name:
                          description: As in the spec.
                          type: string
                      required:
                      - current
                      type: object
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
                  required:
                  - type
                  type: object
                maxItems: 32
                type: array
              currentReplicas:
                description: The workload's count.
                type: integer
              decisions:
                description: The last few changes, oldest first, each with its reason.
                items:
                  properties:
                    fromReplicas:
                      description: The count before.
                      type: integer
                    reason:
                      description: Why, in a sentence.
                      maxLength: 2048
                      type: string
                    time:
                      description: When the count changed.
                      format: date-time
                      type: string
                    toReplicas:
                      description: The count after.
                      type: integer
                  required:
                  - time
                  - fromReplicas
                  - toReplicas
                  - reason
                  type: object
                maxItems: 10
                type: array
              desiredReplicas:
                description: What trimtab decided, also in Observe mode.
                type: integer
              expected:
                description: |-
                  The higher counts that the forecast and schedules call for in the next 30 minutes, soonest first. The
                  nodes role prepares for them.
                items:
                  properties:
                    replicas:
                      description: The count that is expected then.
                      type: integer
                    time:
                      description: From when.
                      format: date-time
                      type: string
                  required:
                  - time
                  - replicas
                  type: object
                maxItems: 8
                type: array
              explanation:
                description: What shaped the decision, a sentence each, in the order applied.
                items:
                  maxLength: 2048
                  type: string
                maxItems: 16
                type: array
              forecast:
                description: 'For each metric that is forecast: what is expected, and the forecast''s record.'
                items:
                  properties:
                    error:
                      description: Its mean miss, as a percentage of the load.
                      type: string
                    expectedLoad:
                      description: |-
                        The workload's total when a pod started now would be ready. For a Utilization target, the sum of the
                        pods' percentages.
                      type: string
                    historySeconds:
                      description: How much history it has, without the gaps.
                      type: integer
                    metric:
                      description: The entry that is forecast.
                      type: string
                    reactingError:
                      description: The same for taking the present load for the future one.
                      type: string
                    replicas:
                      description: The count for that load, with a margin from past errors.
                      type: integer
                    saving:
                      description: The percentage of pod-hours that it saves on the best way of reacting, in a backtest.
                      type: string
                    standing:
                      description: '`Trusted`, or why it steps aside: `NotEnoughHistory` or `WorseThanReacting`.'
                      type: string
                    startupSeconds:
                      description: How far ahead it looks.
                      type: integer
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
              lastScaleTime:
                description: When trimtab last changed the count.
                format: date-time
                type: string
              memory:
                description: What a new leader needs in order to carry on.
                properties:
                  alerts:
                    description: The alerts that are firing or held.
                    items:
                      properties:
                        baseReplicas:
                          description: What ran when the alert began.
                          type: integer
                        ended:
                          description: When it stopped firing.
                          format: date-time
                          type: string
                        key:
                          description: Which Alert metric this is.
                          type: string
                        since:
                          description: When its latest addition was made.
                          format: date-time
                          type: string
                        steps:
                          description: How many additions it has made.
                          type: integer
                      required:
                      - key
                      - baseReplicas
                      - since
                      type: object
                    maxItems: 32
                    type: array
                  asleep:
                    description: trimtab set the count to 0, and may wake it. Any other 0 is a person's pause.
                    type: boolean
                  failingSince:
                    description: Since when a metric has been failing, for `fallback`.
                    format: date-time
                    type: string
                  idleSeenUntil:
                    description: Until when that was seen. Time that nobody watched does not count.
                    format: date-time
                    type: string
                  idleSince:
                    description: Since when every metric has been idle.
                    format: date-time
                    type: string
                  maxReplicasFrom:
                    description: That query's last result.
                    type: integer
                  ownReplicas:
                    description: The count that trimtab last left the workload at.
                    type: integer
                  surge:
                    description: What was added for a node's drain, and goes again after it.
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
                  writing:
                    description: The last of `recentChanges` is about to be made.
                    type: boolean
                type: object
              nextChangeTime:
                description: When a window, rate limit, hold, schedule or pause next lets the count move, if one
                  is holding it.
                format: date-time
                type: string
              observedGeneration:
                description: The generation of the spec that this was made from.
                type: integer
              observedTime:
                description: When the decision shown here was made. The leader decides more often than it writes.
                format: date-time
                type: string
              proposals:
                description: |-
                  For each metric, the forecast and a surge: its value, its target, and the count that it asks for or why
                  it cannot.
                items:
                  properties:
                    ceiling:
                      description: The ceiling that it proposes.
                      type: integer
                    error:
                      description: Why it has no proposal.
                      maxLength: 2048
                      type: string
                    name:
                      description: The entry's name.
                      type: string
                    note:
                      description: Anything else that bears on the proposal.
                      maxLength: 2048
                      type: string
                    replicas:
                      description: The floor that it proposes.
                      type: integer
                    source:
                      description: The rule and query, the request, the window or the parameters behind the proposal.
                      maxLength: 2048
                      type: string
                    target:
                      description: What the value is compared with.
                      type: string
                    type:
                      description: The entry's type.
                      type: string
                    value:
                      description: What was measured.
                      type: string
                  required:
                  - name
                  - type
                  type: object
                maxItems: 34
                type: array
              recentChanges:
                description: The changes that rate limits still count, so that the limits hold across a restart.
                items:
                  properties:
                    fromReplicas:
                      description: The count before.
                      type: integer
                    time:
                      description: When the count changed.
                      format: date-time
                      type: string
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
              reference:
                description: The workload, as Kind/name.
                type: string
              refreshed:
                description: The value of the annotation trimtab.dev/refresh that this status answers.
                type: string
              state:
                description: In a word, what the Autoscaler is doing or what stops it. The conditions say more.
                type: string
              summary:
                description: Each metric's value against its target.
                maxLength: 2048
                type: string
              tuning:
                description: 'For each Capacity target: what trimtab chose.'
                items:
                  properties:
                    headroom:
                      description: Capacity beyond the present load, as a percentage of it.
                      type: string
                    historySeconds:
                      description: How much history they were chosen from, without the gaps.
                      type: integer
                    holdSeconds:
                      description: How long a count is kept after the load that needed it.
                      type: integer
                    metric:
                      description: The entry with the Capacity target.
                      type: string
                    minReplicas:
                      description: The learned minimum.
                      type: integer
                    summary:
                      description: What was chosen, in words.
                      maxLength: 2048
                      type: string
                    unserved:
                      description: The percentage of load that these settings left unserved in the backtest.
                      type: string
                    usesForecast:
                      description: Whether these settings go with the forecast, or with reacting alone.
                      type: boolean
                  required:
                  - metric
                  type: object
                maxItems: 32
                type: array
              winner:
                description: The metric with the largest proposal.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: nodegroups.trimtab.dev
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: trimtab.dev
  names:
    categories:
    - trimtab
    kind: NodeGroup
    plural: nodegroups
    singular: nodegroup
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.provider
      name: Provider
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.minSize
      name: Min
      type: integer
    - jsonPath: .status.maxSize
      name: Max
      type: integer
    - jsonPath: .status.desiredSize
      name: Desired
      type: integer
    - jsonPath: .status.readyNodes
      name: Ready
      type: integer
    - jsonPath: .status.upcomingNodes
      name: Upcoming
      type: integer
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.summary
      name: Why
      type: string
    - jsonPath: .status.priority
      name: Priority
      priority: 1
      type: integer
    - jsonPath: .status.capacityType
      name: Capacity
      priority: 1
      type: string
    - jsonPath: .spec.pricePerHour
      name: Price
      priority: 1
      type: number
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: Grows one group of machines for pods that fit nowhere, and removes the nodes that are not
              needed.
            properties:
              ahead:
                description: Nodes for the replicas that Autoscalers expect, from their schedules and forecasts.
                properties:
                  enabled:
                    default: true
                    description: With false, the group neither starts nor keeps a node for a pod that does not exist
                      yet.
                    type: boolean
                  startupSeconds:
                    description: From a launch until its nodes can take pods. The default is measured, and 240 until
                      it has been.
                    maximum: 1800
                    minimum: 0
                    type: integer
                type: object
              capacityType:
                description: The default is what the provider says. A spot node is never replaced with another to
                  save money.
                enum:
                - OnDemand
                - Spot
                type: string
              consolidation:
                description: Set it, even to `{}`, to let busy nodes be merged or replaced with cheaper ones.
                properties:
                  evictionCost:
                    default: 0.5
                    description: What each eviction must save, as a share of what the cluster's average pod costs
                      to run.
                    minimum: 0
                    type: number
                  maxNodes:
                    default: 1
                    description: How many of the group's nodes may be merged or replaced at a time.
                    maximum: 100
                    minimum: 1
                    type: integer
                type: object
              id:
                description: What the provider calls the group. The default is this object's name.
                maxLength: 1024
                minLength: 1
                type: string
              maxSize:
                description: The most machines. The default is the cloud's own bound; with neither, the group does
                  not grow.
                maximum: 2147483647
                minimum: 0
                type: integer
              minSize:
                description: The fewest machines. A smaller group is grown to this. The default is the cloud's own
                  bound, or 0.
                maximum: 2147483647
                minimum: 0
                type: integer
              mode:
                default: Active
                description: Observe decides and reports, and changes nothing.
                enum:
                - Active
                - Observe
                type: string
              pricePerHour:
                description: For one machine, in any one currency. Among groups of equal priority, the cheapest
                  mix is bought.
                maximum: 1000000000
                minimum: 1.0e-06
                type: number
              priority:
                description: |-
                  Of the groups that fit a pod, those with the highest priority grow first. The default comes from
                  Cluster Autoscaler's priority ConfigMap, and is otherwise 0.
                type: integer
              provider:
                description: A provider that the service's settings name under `nodes.providers`.
                maxLength: 253
                minLength: 1
                pattern: ^[^/%]*[^/%.][^/%]*$
                type: string
              scaleDown:
                description: What is left out comes from Cluster Autoscaler's tags on the group, then from the settings.
                properties:
                  unneededSeconds:
                    description: How long a node must be unneeded before it goes.
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  utilizationThreshold:
                    description: A node whose requests stay under this share is drained. With 0, only empty nodes
                      go.
                    maximum: 1
                    minimum: 0
                    type: number
                type: object
              template:
                description: Adds to what the provider says a new node will be like. A real, ready member outranks
                  both.
                properties:
                  allocatable:
                    additionalProperties:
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
                    description: A new node's room for pods, by resource.
                    maxProperties: 64
                    type: object
                  labels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Those of a new node.
                    maxProperties: 128
                    type: object
                  taints:
                    description: Those of a new node.
                    items:
                      properties:
                        effect:
                          description: Its effect.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: The taint's key.
                          maxLength: 317
                          pattern: ^(?:[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        value:
                          description: Its value.
                          maxLength: 63
                          pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                      required:
                      - key
                      - effect
                      type: object
                    maxItems: 64
                    type: array
                type: object
            required:
            - provider
            type: object
            x-kubernetes-validations:
            - message: maxSize must be at least minSize
              rule: '!has(self.minSize) || !has(self.maxSize) || self.minSize <= self.maxSize'
            - message: provider and id cannot change, since the status tracks that group's machines. Make a new
                NodeGroup
              rule: self.provider == oldSelf.provider && has(self.id) == has(oldSelf.id) && (!has(self.id) || self.id
                == oldSelf.id)
          status:
            properties:
              abandonedMachines:
                description: Places in the target size that were given up on, and that the provider has not withdrawn.
                type: integer
              aheadBackOff:
                description: After a launch for expected pods was refused. The group may still grow for real ones.
                properties:
                  failedAt:
                    description: When it did.
                    format: date-time
                    type: string
                  failures:
                    description: How many times in a row.
                    type: integer
                  reason:
                    description: What failed.
                    maxLength: 2048
                    type: string
                  until:
                    description: It is remembered after this, so that the next one lasts twice as long.
                    format: date-time
                    type: string
                required:
                - reason
                - failedAt
                - until
                type: object
              awaitedMachines:
                description: Machines that have no node yet.
                items:
                  properties:
                    failed:
                      description: The group has been backed off for it, once.
                      type: boolean
                    name:
                      description: What the provider calls the machine.
                      type: string
                    ordered:
                      description: It was seen to start, so it is not an old machine whose node goes by another
                        name.
                      type: boolean
                    since:
                      description: When the wait began.
                      format: date-time
                      type: string
                  required:
                  - name
                  - since
                  type: object
                maxItems: 1000
                type: array
              backOff:
                description: After a failure to grow, the group is left alone for a while.
                properties:
                  failedAt:
                    description: When it did.
                    format: date-time
                    type: string
                  failures:
                    description: How many times in a row.
                    type: integer
                  reason:
                    description: What failed.
                    maxLength: 2048
                    type: string
                  until:
                    description: It is remembered after this, so that the next one lasts twice as long.
                    format: date-time
                    type: string
                required:
                - reason
                - failedAt
                - until
                type: object
              capacityType:
                description: The capacity type in force.
                enum:
                - OnDemand
                - Spot
                type: string
              conditions:
                description: What is well and what is not, each with a reason and a message.
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in a sentence.
                      maxLength: 2048
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this was made from.
                      type: integer
                    reason:
                      description: Why, in a word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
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
              consolidationBackOff:
                description: After a consolidation that the scheduler undid.
                properties:
                  failedAt:
                    description: When it did.
                    format: date-time
                    type: string
                  failures:
                    description: How many times in a row.
                    type: integer
                  reason:
                    description: What failed.
                    maxLength: 2048
                    type: string
                  until:
                    description: It is remembered after this, so that the next one lasts twice as long.
                    format: date-time
                    type: string
                required:
                - reason
                - failedAt
                - until
                type: object
              deletedMachines:
                additionalProperties:
                  format: date-time
                  type: string
                description: Those that the provider still lists as live after it was told to delete them, and when
                  it was.
                maxProperties: 1000
                type: object
              desiredSize:
                description: What trimtab decided, also in Observe mode.
                type: integer
              expected:
                description: Pods that do not exist yet, and that nodes are started or kept for, soonest first.
                items:
                  properties:
                    autoscaler:
                      description: Its name.
                      type: string
                    namespace:
                      description: The Autoscaler's namespace.
                      type: string
                    pods:
                      description: How many of them this group has, or is getting, room for.
                      type: integer
                    time:
                      description: When it expects the pods.
                      format: date-time
                      type: string
                  required:
                  - namespace
                  - autoscaler
                  - time
                  - pods
                  type: object
                maxItems: 50
                type: array
              launch:
                description: A request to grow that the provider's listing does not show yet. It is saved before
                  it is sent.
                properties:
                  accepted:
                    description: The provider has taken the request.
                    type: boolean
                  ahead:
                    description: It is for pods that do not exist yet.
                    type: boolean
                  count:
                    description: How many machines to add.
                    type: integer
                  fromSize:
                    description: The group's target size before.
                    type: integer
                  time:
                    description: When it was decided.
                    format: date-time
                    type: string
                  token:
                    description: It makes a repeat of the request harmless.
                    type: string
                required:
                - token
                - fromSize
                - count
                - time
                type: object
              learnt:
                description: What a real node was like, for when the group is empty.
                properties:
                  allocatable:
                    additionalProperties:
                      type: string
                    description: The node's room for pods, by resource.
                    type: object
                  attachLimits:
                    additionalProperties:
                      type: integer
                    description: The most volumes, by CSI driver.
                    type: object
                  revision:
                    description: The template's revision that this holds for.
                    type: string
                type: object
              maxSize:
                description: The upper of those bounds.
                type: integer
              minSize:
                description: 'The bounds in force: the spec''s, within the cloud''s.'
                type: integer
              nodes:
                description: Why each member stays or goes.
                items:
                  properties:
                    dueAt:
                      description: When it may go, if it stays unneeded.
                      format: date-time
                      type: string
                    keptUntil:
                      description: After a removal that failed, when the next may be tried.
                      format: date-time
                      type: string
                    message:
                      description: The reason, in a sentence.
                      maxLength: 2048
                      type: string
                    name:
                      description: The node's name.
                      type: string
                    reason:
                      description: In a word, why the node stays or goes.
                      type: string
                    unneededSince:
                      description: Since when the cluster could do without it.
                      format: date-time
                      type: string
                    utilization:
                      description: The larger of its CPU and memory requests, or its GPUs, in percent.
                      type: integer
                  required:
                  - name
                  - reason
                  type: object
                maxItems: 1000
                type: array
              observedGeneration:
                description: The generation of the spec that this was made from.
                type: integer
              observedTime:
                description: When the decision shown here was made. The leader decides more often than it writes.
                format: date-time
                type: string
              priority:
                description: The priority in force.
                type: integer
              readyNodes:
                description: Members that can take pods.
                type: integer
              refreshed:
                description: The value of the annotation trimtab.dev/refresh that this status answers.
                type: string
              removals:
                description: Nodes on their way out. Each step is saved before it is taken.
                items:
                  properties:
                    cause:
                      description: Why it goes.
                      enum:
                      - Empty
                      - Underused
                      - Merge
                      - Replace
                      type: string
                    instance:
                      description: What the provider calls its machine.
                      type: string
                    node:
                      description: The node's name.
                      type: string
                    phase:
                      description: How far that has come.
                      enum:
                      - Replacing
                      - Draining
                      - Deleting
                      type: string
                    pods:
                      description: How many have yet to leave.
                      type: integer
                    progressed:
                      description: When the phase began, or a pod last left.
                      format: date-time
                      type: string
                    started:
                      description: When the removal began.
                      format: date-time
                      type: string
                    surges:
                      description: The spare replicas that the drain asks for.
                      items:
                        properties:
                          autoscaler:
                            description: Its name.
                            type: string
                          namespace:
                            description: The Autoscaler's namespace.
                            type: string
                          replicas:
                            description: The floor that the Autoscaler is asked to keep while this entry stands.
                            type: integer
                        required:
                        - namespace
                        - autoscaler
                        - replicas
                        type: object
                      maxItems: 1000
                      type: array
                  required:
                  - node
                  - instance
                  - cause
                  - phase
                  - started
                  - progressed
                  type: object
                maxItems: 100
                type: array
              startUp:
                description: How long a launch takes to give nodes that can take pods.
                properties:
                  recentSeconds:
                    description: What each took, oldest first.
                    items:
                      type: integer
                    maxItems: 10
                    type: array
                  seconds:
                    description: What four in five of the recent launches took at most.
                    type: integer
                  timing:
                    description: The launch that is being timed.
                    properties:
                      nodes:
                        description: It is over when this many of the group's nodes can take pods.
                        type: integer
                      since:
                        description: When it was decided.
                        format: date-time
                        type: string
                    required:
                    - since
                    - nodes
                    type: object
                type: object
              state:
                description: In a word, what the group is doing or what stops it. The conditions say more.
                type: string
              summary:
                description: The same in a sentence. In Observe mode, what trimtab would do.
                maxLength: 2048
                type: string
              targetSize:
                description: How many machines the provider has been asked for.
                type: integer
              template:
                description: What the provider last said a new node will be like.
                properties:
                  allocatable:
                    additionalProperties:
                      type: string
                    description: A new node's room for pods, by resource.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Those of a new node.
                    type: object
                  revision:
                    description: It changes whenever new machines may differ from earlier ones.
                    type: string
                  taints:
                    description: Those of a new node.
                    items:
                      properties:
                        effect:
                          description: Its effect.
                          type: string
                        key:
                          description: The taint's key.
                          type: string
                        value:
                          description: Its value.
                          type: string
                      required:
                      - key
                      - effect
                      type: object
                    maxItems: 256
                    type: array
                  zones:
                    description: Where a new node may start.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                type: object
              upcomingNodes:
                description: Machines that were asked for and cannot take pods yet.
                type: integer
              waiting:
                description: The cluster's unschedulable pods, oldest first.
                items:
                  description: Unschedulable pods that are alike, and what this group does for them.
                  properties:
                    count:
                      description: How many there are.
                      type: integer
                    examples:
                      description: A few of their names.
                      items:
                        type: string
                      maxItems: 5
                      type: array
                    helped:
                      description: This group has, or is getting, room for some of them.
                      type: boolean
                    message:
                      description: What the group does for them, or why it cannot help.
                      maxLength: 2048
                      type: string
                    namespace:
                      description: The pods' namespace.
                      type: string
                    owner:
                      description: Their controller, as Kind/name.
                      type: string
                  required:
                  - namespace
                  - count
                  - message
                  type: object
                maxItems: 50
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: sizers.trimtab.dev
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: trimtab.dev
  names:
    categories:
    - trimtab
    kind: Sizer
    plural: sizers
    singular: sizer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.reference
      name: Reference
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .status.pods
      name: Pods
      type: integer
    - jsonPath: .status.sizedPods
      name: Sized
      type: integer
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.summary
      name: Why
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            description: Sets one workload's CPU and memory requests from its history.
            properties:
              allowEviction:
                default: false
                description: |-
                  With `InPlace`, whether a pod that cannot be resized may be evicted, if its disruption budget
                  agrees.
                type: boolean
              containers:
                description: Bounds for each container.
                items:
                  properties:
                    maxAllowed:
                      description: The most that it may request.
                      properties:
                        cpu:
                          description: Such as 250m.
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
                        memory:
                          description: Such as 512Mi.
                          maxLength: 64
                          pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: memory must be at least 1Mi. Write a unit such as Mi or Gi
                        rule: '!has(self.memory) || !isQuantity(self.memory) || !quantity(self.memory).isLessThan(quantity(''1Mi''))'
                    minAllowed:
                      description: The least that it may request.
                      properties:
                        cpu:
                          description: Such as 250m.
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
                        memory:
                          description: Such as 512Mi.
                          maxLength: 64
                          pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: memory must be at least 1Mi. Write a unit such as Mi or Gi
                        rule: '!has(self.memory) || !isQuantity(self.memory) || !quantity(self.memory).isLessThan(quantity(''1Mi''))'
                    name:
                      description: The container, or `*` for every one that has no entry of its own.
                      maxLength: 63
                      pattern: ^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                      type: string
                    resources:
                      description: The requests that may change. By default both, and with an empty list the container
                        is left alone.
                      items:
                        enum:
                        - cpu
                        - memory
                        type: string
                      maxItems: 2
                      type: array
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: maxAllowed.memory must be at least minAllowed.memory
                    rule: '!has(self.minAllowed) || !has(self.minAllowed.memory) || !isQuantity(self.minAllowed.memory)
                      || !has(self.maxAllowed) || !has(self.maxAllowed.memory) || !isQuantity(self.maxAllowed.memory)
                      || !quantity(self.maxAllowed.memory).isLessThan(quantity(self.minAllowed.memory))'
                maxItems: 64
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              maxResizing:
                default: 2
                description: How many pods may be resizing, or being replaced, at once.
                maximum: 100
                minimum: 1
                type: integer
              mode:
                default: Recommend
                description: |-
                  `Recommend` only reports. `Initial` sets the requests of new pods. `InPlace` also resizes running
                  ones.
                enum:
                - Recommend
                - Initial
                - InPlace
                type: string
              qosClass:
                description: |-
                  The class that pods should have. By default they keep theirs, but a new pod that asks for nothing
                  becomes Burstable.
                enum:
                - Guaranteed
                - Burstable
                type: string
              targetRef:
                description: The workload, in the same namespace.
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
            required:
            - targetRef
            type: object
          status:
            properties:
              changes:
                description: The last few, newest last.
                items:
                  properties:
                    action:
                      description: '`Recommended`, `Resized` or `Evicted`.'
                      type: string
                    message:
                      description: What, and why.
                      maxLength: 2048
                      type: string
                    time:
                      description: When.
                      format: date-time
                      type: string
                  required:
                  - time
                  - action
                  type: object
                maxItems: 10
                type: array
              conditions:
                description: |-
                  `Recommending` says whether there is enough history, `Applying` whether `target` is in force, and
                  `Admitting` whether new pods seem to get it. With `InPlace`, `Progressing` is False while running pods
                  cannot reach it.
                items:
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, in a sentence.
                      maxLength: 2048
                      type: string
                    observedGeneration:
                      description: The generation of the spec that this was made from.
                      type: integer
                    reason:
                      description: Why, in a word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: What the condition is about.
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
              containers:
                description: For each container.
                items:
                  properties:
                    historySeconds:
                      description: How much history backs it, without the gaps.
                      type: integer
                    name:
                      description: The container.
                      type: string
                    note:
                      description: Why `target` differs from `recommended`, and what holds a pod short of `target`.
                      maxLength: 2048
                      type: string
                    oomKilledAt:
                      description: The most memory that it has been OOM-killed at. It is never offered that again.
                      type: string
                    present:
                      description: What its newest pod requests.
                      properties:
                        cpu:
                          description: In cores.
                          type: string
                        memory:
                          description: In bytes.
                          type: string
                      type: object
                    recommended:
                      description: What history calls for. A resource with too little history is absent.
                      properties:
                        cpu:
                          description: In cores.
                          type: string
                        memory:
                          description: In bytes.
                          type: string
                      type: object
                    target:
                      description: |-
                        That, within `minAllowed` and `maxAllowed`. A request that is left alone is absent. A LimitRange, a
                        quota or a node may hold a pod short of it.
                      properties:
                        cpu:
                          description: In cores.
                          type: string
                        memory:
                          description: In bytes.
                          type: string
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
              observedGeneration:
                description: The generation of the spec that this was made from.
                type: integer
              pods:
                default: 0
                description: The workload's live pods.
                type: integer
              qosClass:
                description: The class of the newest pod.
                type: string
              reference:
                description: The workload, as Kind/name.
                type: string
              sizedFor:
                description: '`Requests`, or with more headroom `Limits`, which a Guaranteed pod''s requests also
                  are.'
                type: string
              sizedPods:
                default: 0
                description: Those that have the target requests.
                type: integer
              state:
                description: In a word.
                type: string
              summary:
                description: In a sentence.
                maxLength: 2048
                type: string
              targetQosClass:
                description: The class of a pod that has the target requests.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
