# What `trimtab replay --sample` compares on its generated load: an objective, and headroom that is guessed.
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: web-forecast}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 100
  metrics:
    - type: Prometheus
      name: requests
      prometheus:
        query: sum(rate(http_requests_total{service="web"}[1m]))
        target: {type: Capacity, averageValue: "100", maxUnserved: 0.1%}
  forecast: {mode: Active}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web-cautious}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 100
  metrics:
    - type: Pods
      pods:
        metric: {name: requests}
        target: {type: AverageValue, averageValue: "60"}
