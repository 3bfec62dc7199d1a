# CoreDNS in proportion to the cluster. It needs no Prometheus, which may itself need DNS.
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: coredns, namespace: kube-system}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: coredns}
  minReplicas: 2
  maxReplicas: 100
  metrics:
    - type: Proportional
      proportional:
        linear: {coresPerReplica: 256, nodesPerReplica: 16, includeUnschedulableNodes: true}
