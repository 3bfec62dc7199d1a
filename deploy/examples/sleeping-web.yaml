# A web service that sleeps after 15 idle minutes, and wakes on the next request.
#
# At zero the pods export nothing, so the traffic is counted at the ingress. trimtab is not a proxy: requests
# get a 503 until the first pod is ready.
apiVersion: trimtab.dev/v1alpha1
kind: Autoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 0
  maxReplicas: 20
  idleSeconds: 900
  fallback: {afterSeconds: 120, replicas: 3}
  metrics:
    - name: requests
      type: Prometheus
      prometheus:
        # The first request creates a new series (status="503"), which has no rate until the second one.
        # The second half of the query counts such a newborn series as one request a second.
        query: >-
          sum(
            rate(nginx_ingress_controller_requests{ingress="web"}[2m]) > 0
            or sgn(nginx_ingress_controller_requests{ingress="web"}
                   unless nginx_ingress_controller_requests{ingress="web"} offset 2m)
          )
        target: {type: AverageValue, averageValue: "50"}
        whenEmpty: "0"
