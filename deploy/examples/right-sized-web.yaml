# A web service whose new pods get the requests that its history calls for. Running pods are left as they are.
#
# It needs the sizing role. To see the sizes before any pod gets them, start with `mode: Recommend`.
apiVersion: trimtab.dev/v1alpha1
kind: Sizer
metadata: {name: web}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  mode: Initial
  containers:
    - name: "*"
      minAllowed: {cpu: 25m, memory: 64Mi}
      maxAllowed: {cpu: "2", memory: 4Gi}
    # The mesh sizes its own sidecar.
    - name: istio-proxy
      resources: []
