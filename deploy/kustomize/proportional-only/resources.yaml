# Written by deploy/generate.py. Run `make generate` to renew it.
apiVersion: v1
kind: ResourceQuota
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-critical-pods
  namespace: trimtab
spec:
  hard:
    pods: 1G
  scopeSelector:
    matchExpressions:
    - scopeName: PriorityClass
      operator: In
      values:
      - system-cluster-critical
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: proportional
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-proportional
  namespace: trimtab
---
apiVersion: v1
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: proportional
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-proportional
  namespace: trimtab
data:
  linear: '{"coresPerReplica":256,"nodesPerReplica":16,"preventSinglePointFailure":true}'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: proportional
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-proportional
rules:
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: proportional
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-proportional
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-proportional
subjects:
- kind: ServiceAccount
  namespace: trimtab
  name: trimtab-proportional
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: proportional
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-proportional
  namespace: trimtab
rules:
- apiGroups:
  - ''
  resourceNames:
  - trimtab-proportional
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - apps
  resourceNames:
  - coredns
  resources:
  - deployments/scale
  - replicasets/scale
  - statefulsets/scale
  verbs:
  - get
  - update
- apiGroups:
  - ''
  resourceNames:
  - coredns
  resources:
  - replicationcontrollers/scale
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: proportional
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-proportional
  namespace: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab-proportional
subjects:
- kind: ServiceAccount
  namespace: trimtab
  name: trimtab-proportional
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: proportional
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-proportional
  namespace: trimtab
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: proportional
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/name: trimtab
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/component: proportional
        app.kubernetes.io/instance: trimtab
        app.kubernetes.io/name: trimtab
    spec:
      serviceAccountName: trimtab-proportional
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      priorityClassName: system-cluster-critical
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: proportional
                  app.kubernetes.io/instance: trimtab
                  app.kubernetes.io/name: trimtab
              topologyKey: topology.kubernetes.io/zone
            weight: 100
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: proportional
            app.kubernetes.io/instance: trimtab
            app.kubernetes.io/name: trimtab
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      containers:
      - name: trimtab
        image: trimtab:0.1.0
        imagePullPolicy: IfNotPresent
        args:
        - proportional
        - --target=deployment/coredns
        - --configmap=trimtab-proportional
        - --poll-period-seconds=10
        - --bind-address=0.0.0.0:8080
        env:
        - name: MY_POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        ports:
        - name: http
          containerPort: 8080
        startupProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 1
          failureThreshold: 120
        readinessProbe:
          httpGet:
            path: /last-poll
            port: http
          periodSeconds: 2
          timeoutSeconds: 3
          failureThreshold: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          limits:
            memory: 256Mi
          requests:
            cpu: 20m
            memory: 96Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
