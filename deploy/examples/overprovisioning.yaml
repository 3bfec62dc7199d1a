# Spare room, a tenth of the cluster's cores, held by placeholder pods.
#
# A real pod pre-empts a placeholder and starts at once. The placeholder then waits for a new node in its stead.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: placeholder}
value: -1
preemptionPolicy: Never
description: Pods that only hold room for others.
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: placeholder}
spec:
  selector: {matchLabels: {app: placeholder}}
  template:
    metadata: {labels: {app: placeholder}}
    spec:
      priorityClassName: placeholder
      terminationGracePeriodSeconds: 0
      containers:
        - name: pause
          image: busybox:1.37
          command: [sleep, infinity]
          resources: {requests: {cpu: "1", memory: 2Gi}}
---
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: placeholder}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: placeholder}
  maxReplicas: 200
  metrics:
    - type: Proportional
      proportional:
        linear: {coresPerReplica: 10}
