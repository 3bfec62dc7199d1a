# Written by deploy/generate.py. Run `make generate` to renew it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodegroups.trimtab.dev
spec:
  group: trimtab.dev
  scope: Cluster
  names:
    plural: nodegroups
    singular: nodegroup
    kind: NodeGroup
    categories:
    - trimtab
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Provider
      type: string
      jsonPath: .spec.provider
    - name: Mode
      type: string
      jsonPath: .spec.mode
    - name: Min
      type: integer
      jsonPath: .status.minSize
    - name: Max
      type: integer
      jsonPath: .status.maxSize
    - name: Desired
      type: integer
      jsonPath: .status.desiredSize
    - name: Ready
      type: integer
      jsonPath: .status.readyNodes
    - name: Upcoming
      type: integer
      jsonPath: .status.upcomingNodes
    - name: State
      type: string
      jsonPath: .status.state
    - name: Why
      type: string
      jsonPath: .status.summary
    - name: Priority
      type: integer
      jsonPath: .status.priority
      priority: 1
    - name: Capacity
      type: string
      jsonPath: .status.capacityType
      priority: 1
    - name: Price
      type: number
      jsonPath: .spec.pricePerHour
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
            description: Grows one group of machines for pods that fit nowhere, and removes the nodes that are not
              needed.
            properties:
              provider:
                description: A provider that the service's settings name under `nodes.providers`.
                maxLength: 253
                minLength: 1
                pattern: ^[^/%]*[^/%.][^/%]*$
                type: string
              id:
                maxLength: 1024
                minLength: 1
                type: string
                description: What the provider calls the group. The default is this object's name.
              mode:
                description: Observe decides and reports, and changes nothing.
                enum:
                - Active
                - Observe
                type: string
                default: Active
              minSize:
                maximum: 2147483647
                minimum: 0
                type: integer
                description: The fewest machines. A smaller group is grown to this. The default is the cloud's own
                  bound, or 0.
              maxSize:
                maximum: 2147483647
                minimum: 0
                type: integer
                description: The most machines. The default is the cloud's own bound; with neither, the group does
                  not grow.
              priority:
                type: integer
                description: |-
                  Of the groups that fit a pod, those with the highest priority grow first. The default comes from
                  Cluster Autoscaler's priority ConfigMap, and is otherwise 0.
              capacityType:
                enum:
                - OnDemand
                - Spot
                type: string
                description: The default is what the provider says. A spot node is never replaced with another to
                  save money.
              pricePerHour:
                maximum: 1000000000.0
                minimum: 1.0e-06
                type: number
                description: For one machine, in any one currency. Among groups of equal priority, the cheapest
                  mix is bought.
              template:
                properties:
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
                        effect:
                          description: Its effect.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                      required:
                      - key
                      - effect
                      type: object
                    maxItems: 64
                    type: array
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
                type: object
                description: Adds to what the provider says a new node will be like. A real, ready member outranks
                  both.
              scaleDown:
                description: What is left out comes from Cluster Autoscaler's tags on the group, then from the settings.
                properties:
                  utilizationThreshold:
                    maximum: 1
                    minimum: 0
                    type: number
                    description: A node whose requests stay under this share is drained. With 0, only empty nodes
                      go.
                  unneededSeconds:
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                    description: How long a node must be unneeded before it goes.
                type: object
              consolidation:
                properties:
                  maxNodes:
                    default: 1
                    description: How many of the group's nodes may be merged or replaced at a time.
                    maximum: 100
                    minimum: 1
                    type: integer
                  evictionCost:
                    default: 0.5
                    description: What each eviction must save, as a share of what the cluster's average pod costs
                      to run.
                    minimum: 0
                    type: number
                type: object
                description: Set it, even to `{}`, to let busy nodes be merged or replaced with cheaper ones.
              ahead:
                description: Nodes for the replicas that Autoscalers expect, from their schedules and forecasts.
                properties:
                  enabled:
                    default: true
                    description: With false, the group neither starts nor keeps a node for a pod that does not exist
                      yet.
                    type: boolean
                  startupSeconds:
                    maximum: 1800
                    minimum: 0
                    type: integer
                    description: From a launch until its nodes can take pods. The default is measured, and 240 until
                      it has been.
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
              observedGeneration:
                type: integer
                description: The generation of the spec that this was made from.
              state:
                type: string
                description: In a word, what the group is doing or what stops it. The conditions say more.
              summary:
                maxLength: 2048
                type: string
                description: The same in a sentence. In Observe mode, what trimtab would do.
              observedTime:
                format: date-time
                type: string
                description: When the decision shown here was made. The leader decides more often than it writes.
              refreshed:
                type: string
                description: The value of the annotation trimtab.dev/refresh that this status answers.
              minSize:
                type: integer
                description: 'The bounds in force: the spec''s, within the cloud''s.'
              maxSize:
                type: integer
                description: The upper of those bounds.
              priority:
                type: integer
                description: The priority in force.
              capacityType:
                enum:
                - OnDemand
                - Spot
                type: string
                description: The capacity type in force.
              targetSize:
                type: integer
                description: How many machines the provider has been asked for.
              desiredSize:
                type: integer
                description: What trimtab decided, also in Observe mode.
              readyNodes:
                type: integer
                description: Members that can take pods.
              upcomingNodes:
                type: integer
                description: Machines that were asked for and cannot take pods yet.
              launch:
                properties:
                  token:
                    description: It makes a repeat of the request harmless.
                    type: string
                  fromSize:
                    description: The group's target size before.
                    type: integer
                  count:
                    description: How many machines to add.
                    type: integer
                  time:
                    description: When it was decided.
                    format: date-time
                    type: string
                  accepted:
                    description: The provider has taken the request.
                    type: boolean
                  ahead:
                    description: It is for pods that do not exist yet.
                    type: boolean
                required:
                - token
                - fromSize
                - count
                - time
                type: object
                description: A request to grow that the provider's listing does not show yet. It is saved before
                  it is sent.
              awaitedMachines:
                description: Machines that have no node yet.
                items:
                  properties:
                    name:
                      description: What the provider calls the machine.
                      type: string
                    since:
                      description: When the wait began.
                      format: date-time
                      type: string
                    ordered:
                      description: It was seen to start, so it is not an old machine whose node goes by another
                        name.
                      type: boolean
                    failed:
                      description: The group has been backed off for it, once.
                      type: boolean
                  required:
                  - name
                  - since
                  type: object
                maxItems: 1000
                type: array
              deletedMachines:
                additionalProperties:
                  format: date-time
                  type: string
                description: Those that the provider still lists as live after it was told to delete them, and when
                  it was.
                maxProperties: 1000
                type: object
              abandonedMachines:
                description: Places in the target size that were given up on, and that the provider has not withdrawn.
                type: integer
              backOff:
                properties:
                  reason:
                    description: What failed.
                    maxLength: 2048
                    type: string
                  failedAt:
                    description: When it did.
                    format: date-time
                    type: string
                  until:
                    description: It is remembered after this, so that the next one lasts twice as long.
                    format: date-time
                    type: string
                  failures:
                    description: How many times in a row.
                    type: integer
                required:
                - reason
                - failedAt
                - until
                type: object
                description: After a failure to grow, the group is left alone for a while.
              aheadBackOff:
                properties:
                  reason:
                    description: What failed.
                    maxLength: 2048
                    type: string
                  failedAt:
                    description: When it did.
                    format: date-time
                    type: string
                  until:
                    description: It is remembered after this, so that the next one lasts twice as long.
                    format: date-time
                    type: string
                  failures:
                    description: How many times in a row.
                    type: integer
                required:
                - reason
                - failedAt
                - until
                type: object
                description: After a launch for expected pods was refused. The group may still grow for real ones.
              consolidationBackOff:
                properties:
                  reason:
                    description: What failed.
                    maxLength: 2048
                    type: string
                  failedAt:
                    description: When it did.
                    format: date-time
                    type: string
                  until:
                    description: It is remembered after this, so that the next one lasts twice as long.
                    format: date-time
                    type: string
                  failures:
                    description: How many times in a row.
                    type: integer
                required:
                - reason
                - failedAt
                - until
                type: object
                description: After a consolidation that the scheduler undid.
              removals:
                description: Nodes on their way out. Each step is saved before it is taken.
                items:
                  properties:
                    node:
                      description: The node's name.
                      type: string
                    instance:
                      description: What the provider calls its machine.
                      type: string
                    cause:
                      enum:
                      - Empty
                      - Underused
                      - Merge
                      - Replace
                      type: string
                      description: Why it goes.
                    phase:
                      enum:
                      - Replacing
                      - Draining
                      - Deleting
                      type: string
                      description: How far that has come.
                    started:
                      description: When the removal began.
                      format: date-time
                      type: string
                    progressed:
                      description: When the phase began, or a pod last left.
                      format: date-time
                      type: string
                    pods:
                      description: How many have yet to leave.
                      type: integer
                    surges:
                      description: The spare replicas that the drain asks for.
                      items:
                        properties:
                          namespace:
                            description: The Autoscaler's namespace.
                            type: string
                          autoscaler:
                            description: Its name.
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
              nodes:
                description: Why each member stays or goes.
                items:
                  properties:
                    name:
                      description: The node's name.
                      type: string
                    reason:
                      description: In a word, why the node stays or goes.
                      type: string
                    message:
                      description: The reason, in a sentence.
                      maxLength: 2048
                      type: string
                    utilization:
                      type: integer
                      description: The larger of its CPU and memory requests, or its GPUs, in percent.
                    unneededSince:
                      format: date-time
                      type: string
                      description: Since when the cluster could do without it.
                    dueAt:
                      format: date-time
                      type: string
                      description: When it may go, if it stays unneeded.
                    keptUntil:
                      format: date-time
                      type: string
                      description: After a removal that failed, when the next may be tried.
                  required:
                  - name
                  - reason
                  type: object
                maxItems: 1000
                type: array
              waiting:
                description: The cluster's unschedulable pods, oldest first.
                items:
                  description: Unschedulable pods that are alike, and what this group does for them.
                  properties:
                    namespace:
                      description: The pods' namespace.
                      type: string
                    owner:
                      description: Their controller, as Kind/name.
                      type: string
                    examples:
                      description: A few of their names.
                      items:
                        type: string
                      maxItems: 5
                      type: array
                    count:
                      description: How many there are.
                      type: integer
                    helped:
                      description: This group has, or is getting, room for some of them.
                      type: boolean
                    message:
                      description: What the group does for them, or why it cannot help.
                      maxLength: 2048
                      type: string
                  required:
                  - namespace
                  - count
                  - message
                  type: object
                maxItems: 50
                type: array
              expected:
                description: Pods that do not exist yet, and that nodes are started or kept for, soonest first.
                items:
                  properties:
                    namespace:
                      description: The Autoscaler's namespace.
                      type: string
                    autoscaler:
                      description: Its name.
                      type: string
                    time:
                      description: When it expects the pods.
                      format: date-time
                      type: string
                    pods:
                      description: How many of them this group has, or is getting, room for.
                      type: integer
                  required:
                  - namespace
                  - autoscaler
                  - time
                  - pods
                  type: object
                maxItems: 50
                type: array
              startUp:
                properties:
                  seconds:
                    type: integer
                    description: What four in five of the recent launches took at most.
                  recentSeconds:
                    description: What each took, oldest first.
                    items:
                      type: integer
                    maxItems: 10
                    type: array
                  timing:
                    properties:
                      since:
                        description: When it was decided.
                        format: date-time
                        type: string
                      nodes:
                        description: It is over when this many of the group's nodes can take pods.
                        type: integer
                    required:
                    - since
                    - nodes
                    type: object
                    description: The launch that is being timed.
                type: object
                description: How long a launch takes to give nodes that can take pods.
              template:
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
                  taints:
                    description: Those of a new node.
                    items:
                      properties:
                        key:
                          description: The taint's key.
                          type: string
                        effect:
                          description: Its effect.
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
                  revision:
                    description: It changes whenever new machines may differ from earlier ones.
                    type: string
                type: object
                description: What the provider last said a new node will be like.
              learnt:
                description: What a real node was like, for when the group is empty.
                properties:
                  revision:
                    description: The template's revision that this holds for.
                    type: string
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
                type: object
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
