# In cluster-proportional-autoscaler's place. No CRDs and no Prometheus.
# As it stands it scales CoreDNS, so install it in kube-system, or set proportional.namespace.
roles: {adapter: false, replicas: false, proportional: true}
proportional:
  targets: [deployment/coredns]
  linear: {coresPerReplica: 256, nodesPerReplica: 16, preventSinglePointFailure: true}
