# Only prometheus.url is required. docs/install.md explains the choices.

prometheus:
  # Such as http://prometheus.monitoring:9090. Put commas between replicas, for failover.
  # The nodes role can do without it, and proportional never uses it.
  url: ""
  # Credentials, from Secrets in this namespace. Rotating one needs no restart.
  bearerToken: {secretName: "", key: token}
  basicAuth: {username: "", secretName: "", key: password}
  authority: {secretName: "", key: ca.crt}
  clientCertificate: {secretName: ""}  # of type kubernetes.io/tls

# No image is published: build one, push it, and name it here.
image:
  repository: trimtab
  tag: ""  # the chart's appVersion
  digest: ""  # sha256:..., in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: []  # names

roles:
  adapter: true  # the metrics APIs, for HPAs
  replicas: true  # Autoscalers
  nodes: false  # NodeGroups. Name a provider in settings.nodes.providers
  sizing: false  # Sizers
  proportional: false  # `trimtab proportional`, in cluster-proportional-autoscaler's place

# The `rules` of prometheus-adapter's chart, as they are: default, custom, external, resource and existing.
# As there, `default` is true unless you say otherwise. Left empty, trimtab's built-in rules apply.
rules: {}

# The settings file of docs/service.md, but for `registration`, `admission` and `leaderElection.namespace`.
settings: {}
period: 2s
logLevel: info

# Naming a Secret here turns on POST /alerts, for Alertmanager.
alertWebhook:
  token: {secretName: "", key: token}

# With the sizing role: the webhook that sets new pods' requests. Sizers in Recommend mode need none.
# docs/security.md says what the right to register it allows.
admissionWebhook:
  enabled: true

proportional:
  namespace: ""  # of the targets and the parameters. The default is the release's
  targets: []  # such as deployment/coredns
  # Give one of these three.
  linear: {}
  ladder: {}
  existingConfigMap: ""
  nodeLabels: ""  # a selector for the nodes to count
  pollPeriodSeconds: 10

apiServices:
  # Any of custom, external and resource. rules.resource and takeOver add to it.
  # A group that another server holds is left alone.
  apis: [custom, external]
  # The groups to take from the servers that hold them.
  takeOver: []
  # helm, or trimtab where the chart cannot look at the cluster: `helm template`, Argo CD and Kustomize.
  createdBy: helm

# The certificates of the metrics APIs and the admission webhook. In every mode, trimtab keeps each caBundle right.
tls:
  # trimtab:      its own authority, which it keeps in a Secret and rotates
  # cert-manager: a Certificate, from issuerRef or else from an authority made for it
  # secret:       your own, for the name SERVICE.NAMESPACE.svc of each of the two that is on
  mode: trimtab
  issuerRef: {}  # name, kind and group
  secretName: ""  # with tls.crt, tls.key and the authority
  authorityKey: ca.crt

# The pods' ports. The Services' are always 6443 and 8080.
ports:
  https: 6443
  http: 8080

# The CRDs upgrade with the chart, and stay when it is uninstalled.
crds:
  install: true

rbac:
  # The adapter reads one ConfigMap in kube-system. With false, a ClusterRole allows that in place of a
  # RoleBinding there, for tools that move every object into one namespace.
  bindInKubeSystem: true
  # The built-in view, edit and admin roles cover Autoscalers and Sizers, as they do HPAs. An Autoscaler can query
  # any series, so where tenants share a Prometheus, set settings.replicas.confineQueries or turn this off.
  aggregate: true
  # More cluster-wide rules, such as list and watch on a custom kind.
  extraRules: {adapter: [], replicas: [], nodes: [], sizing: []}

# Each key of `all` may be given for one Deployment too, and then replaces it there.
deployments:
  all:
    replicas: 2
    resources: {}
    priorityClassName: system-cluster-critical
    nodeSelector: {kubernetes.io/os: linux}
    tolerations: []
    affinity: {}  # without a podAntiAffinity here, the pods prefer different zones
    # An entry with no labelSelector gets the Deployment's.
    topologySpreadConstraints:
      - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
    # For an API server that cannot reach pods' addresses. Restricted Pod Security forbids it.
    hostNetwork: false
    podSecurityContext:
      runAsNonRoot: true
      runAsUser: 65532
      runAsGroup: 65532
      seccompProfile: {type: RuntimeDefault}
    serviceAccountAnnotations: {}
    podLabels: {}
    podAnnotations: {}
    env: []
    envFrom: []
    volumes: []
    volumeMounts: []
  # The adapter and replicas roles, which use about 170 MiB. Forecasts for 1,000 workloads add 190 MiB.
  main:
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}
  # Its two processes use about 370 MiB at 30,000 pods.
  nodes:
    resources:
      requests: {cpu: 100m, memory: 512Mi}
      limits: {memory: 1536Mi}
  sizing:
    resources:
      requests: {cpu: 100m, memory: 256Mi}
      limits: {memory: 1Gi}
  # It elects no leader.
  proportional:
    replicas: 1
    resources:
      requests: {cpu: 20m, memory: 96Mi}
      limits: {memory: 256Mi}

# For each Deployment with more than one replica.
podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  # Who may call the metrics APIs and the admission webhook. No selector matches an API server, so give
  # ipBlocks. Empty: anyone.
  apiServerFrom: []
  # Who may reach /metrics and /alerts. Empty: anyone.
  monitoringFrom: [{namespaceSelector: {}}]
  # Rules that must allow DNS, the API server, Prometheus and the cloud. Empty: no limit.
  egress: []

# These two need the Prometheus Operator. Give the labels that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
prometheusRule:
  enabled: false
  labels: {}
  runbookUrl: docs/runbooks.md  # where your people can read that page

# ConfigMaps for Grafana's sidecar.
dashboards:
  enabled: false
  namespace: ""  # the release's
  labels: {grafana_dashboard: "1"}
  annotations: {}

# On every object and pod.
commonLabels: {}
