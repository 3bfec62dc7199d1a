# Written by deploy/generate.py. Run `make generate` to renew it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sizers.trimtab.dev
spec:
  group: trimtab.dev
  scope: Namespaced
  names:
    plural: sizers
    singular: sizer
    kind: Sizer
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
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Pods
      type: integer
      jsonPath: .status.pods
    - name: Sized
      type: integer
      jsonPath: .status.sizedPods
    - name: State
      type: string
      jsonPath: .status.state
    - name: Why
      type: string
      jsonPath: .status.summary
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
            description: Sets one workload's CPU and memory requests from its history.
            properties:
              targetRef:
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
                description: The workload, in the same namespace.
              mode:
                enum:
                - Recommend
                - Initial
                - InPlace
                type: string
                default: Recommend
                description: |-
                  `Recommend` only reports. `Initial` sets the requests of new pods. `InPlace` also resizes running
                  ones.
              containers:
                description: Bounds for each container.
                items:
                  properties:
                    name:
                      description: The container, or `*` for every one that has no entry of its own.
                      maxLength: 63
                      pattern: ^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                      type: string
                    resources:
                      items:
                        enum:
                        - cpu
                        - memory
                        type: string
                      maxItems: 2
                      type: array
                      description: The requests that may change. By default both, and with an empty list the container
                        is left alone.
                    minAllowed:
                      properties:
                        cpu:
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
                          description: Such as 250m.
                        memory:
                          maxLength: 64
                          pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          type: string
                          description: Such as 512Mi.
                      type: object
                      x-kubernetes-validations:
                      - message: memory must be at least 1Mi. Write a unit such as Mi or Gi
                        rule: '!has(self.memory) || !isQuantity(self.memory) || !quantity(self.memory).isLessThan(quantity(''1Mi''))'
                      description: The least that it may request.
                    maxAllowed:
                      properties:
                        cpu:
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
                          description: Such as 250m.
                        memory:
                          maxLength: 64
                          pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                          type: string
                          description: Such as 512Mi.
                      type: object
                      x-kubernetes-validations:
                      - message: memory must be at least 1Mi. Write a unit such as Mi or Gi
                        rule: '!has(self.memory) || !isQuantity(self.memory) || !quantity(self.memory).isLessThan(quantity(''1Mi''))'
                      description: The most that it may request.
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
              qosClass:
                enum:
                - Guaranteed
                - Burstable
                type: string
                description: |-
                  The class that pods should have. By default they keep theirs, but a new pod that asks for nothing
                  becomes Burstable.
              allowEviction:
                default: false
                description: |-
                  With `InPlace`, whether a pod that cannot be resized may be evicted, if its disruption budget
                  agrees.
                type: boolean
              maxResizing:
                default: 2
                description: How many pods may be resizing, or being replaced, at once.
                maximum: 100
                minimum: 1
                type: integer
            required:
            - targetRef
            type: object
          status:
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this was made from.
              reference:
                description: The workload, as Kind/name.
                type: string
              state:
                description: In a word.
                type: string
              summary:
                description: In a sentence.
                maxLength: 2048
                type: string
              containers:
                description: For each container.
                items:
                  properties:
                    name:
                      description: The container.
                      type: string
                    present:
                      properties:
                        cpu:
                          type: string
                          description: In cores.
                        memory:
                          type: string
                          description: In bytes.
                      type: object
                      description: What its newest pod requests.
                    recommended:
                      properties:
                        cpu:
                          type: string
                          description: In cores.
                        memory:
                          type: string
                          description: In bytes.
                      type: object
                      description: What history calls for. A resource with too little history is absent.
                    target:
                      properties:
                        cpu:
                          type: string
                          description: In cores.
                        memory:
                          type: string
                          description: In bytes.
                      type: object
                      description: |-
                        That, within `minAllowed` and `maxAllowed`. A request that is left alone is absent. A LimitRange, a
                        quota or a node may hold a pod short of it.
                    historySeconds:
                      description: How much history backs it, without the gaps.
                      type: integer
                    oomKilledAt:
                      type: string
                      description: The most memory that it has been OOM-killed at. It is never offered that again.
                    note:
                      description: Why `target` differs from `recommended`, and what holds a pod short of `target`.
                      maxLength: 2048
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 64
                type: array
              sizedFor:
                description: '`Requests`, or with more headroom `Limits`, which a Guaranteed pod''s requests also
                  are.'
                type: string
              qosClass:
                description: The class of the newest pod.
                type: string
              targetQosClass:
                description: The class of a pod that has the target requests.
                type: string
              pods:
                description: The workload's live pods.
                type: integer
                default: 0
              sizedPods:
                description: Those that have the target requests.
                type: integer
                default: 0
              changes:
                description: The last few, newest last.
                items:
                  properties:
                    time:
                      description: When.
                      format: date-time
                      type: string
                    action:
                      description: '`Recommended`, `Resized` or `Evicted`.'
                      type: string
                    message:
                      description: What, and why.
                      maxLength: 2048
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
