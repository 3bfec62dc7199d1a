# A model server whose pods take six minutes to start.
#
# The metric is the work in the system, running plus waiting. Unlike latency, that does not call for more and
# more pods while the first ones load. The policy allows one batch of GPUs in each start-up time, and the long
# window keeps a pod that was dear to start.
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: llm}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: llm}
  minReplicas: 1
  maxReplicas: 12
  metrics:
    - name: requests
      type: Prometheus
      prometheus:
        query: >-
          sum(vllm:num_requests_running{service="llm"}) + sum(vllm:num_requests_waiting{service="llm"})
        target: {type: AverageValue, averageValue: "24"}
    - name: office-hours   # warm ten minutes before people arrive
      type: Schedule
      schedule: {start: "50 7 * * 1-5", end: "0 18 * * 1-5", timeZone: Europe/Paris, minReplicas: 3}
  behavior:
    scaleUp:
      policies: [{type: Pods, value: 4, periodSeconds: 420}]
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies: [{type: Pods, value: 1, periodSeconds: 600}]
