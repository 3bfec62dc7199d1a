# Written by deploy/generate.py. Run `make generate` to renew it.
custom:
- {group: custom.metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100}
- {group: custom.metrics.k8s.io, version: v1beta2, groupPriorityMinimum: 100, versionPriority: 200}
external:
- {group: external.metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100}
resource:
- {group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100}
- {group: metrics.k8s.io, version: v1, groupPriorityMinimum: 100, versionPriority: 200}
