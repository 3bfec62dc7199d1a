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
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab
  namespace: trimtab
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/component: main
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-sizing
  namespace: trimtab
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: trimtab
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/component: sizing
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab
  namespace: trimtab
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-sizing
  namespace: trimtab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-adapter
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - ''
  resources:
  - pods
  - services
  - namespaces
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - trimtab-adapter
  resources:
  - clusterroles
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resourceNames:
  - v1beta1.custom.metrics.k8s.io
  - v1beta2.custom.metrics.k8s.io
  resources:
  - apiservices
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - apiregistration.k8s.io
  resourceNames:
  - v1beta1.external.metrics.k8s.io
  resources:
  - apiservices
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ''
  resourceNames:
  - extension-apiserver-authentication
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-replicas
rules:
- apiGroups:
  - trimtab.dev
  resources:
  - autoscalers
  - nodegroups
  verbs:
  - list
  - watch
- apiGroups:
  - trimtab.dev
  resources:
  - autoscalers/status
  verbs:
  - update
- apiGroups:
  - '*'
  resources:
  - '*/scale'
  verbs:
  - get
  - update
- apiGroups:
  - ''
  resources:
  - pods
  - replicationcontrollers
  - nodes
  - configmaps
  verbs:
  - list
  - watch
- apiGroups:
  - keda.sh
  resources:
  - scaledobjects
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - list
  - watch
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resources:
  - apiservices
  verbs:
  - list
  - watch
- apiGroups:
  - metrics.k8s.io
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - custom.metrics.k8s.io
  resources:
  - '*'
  verbs:
  - get
- apiGroups:
  - external.metrics.k8s.io
  resources:
  - '*'
  verbs:
  - list
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-sizing
rules:
- apiGroups:
  - trimtab.dev
  resources:
  - sizers
  - autoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - trimtab.dev
  resources:
  - sizers/status
  verbs:
  - update
- apiGroups:
  - ''
  resources:
  - pods
  - nodes
  - limitranges
  - resourcequotas
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - pods/resize
  verbs:
  - patch
- apiGroups:
  - ''
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - list
  - watch
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - autoscaling.k8s.io
  resources:
  - verticalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-admission
rules:
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - trimtab-sizing
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - trimtab-admission
  resources:
  - clusterroles
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
  name: trimtab-view
rules:
- apiGroups:
  - trimtab.dev
  resources:
  - autoscalers
  - autoscalers/status
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - trimtab.dev
  resources:
  - sizers
  - sizers/status
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
  name: trimtab-edit
rules:
- apiGroups:
  - trimtab.dev
  resources:
  - autoscalers
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - trimtab.dev
  resources:
  - sizers
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-adapter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-adapter
subjects:
- kind: ServiceAccount
  namespace: trimtab
  name: trimtab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-replicas
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-replicas
subjects:
- kind: ServiceAccount
  namespace: trimtab
  name: trimtab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-sizing
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-sizing
subjects:
- kind: ServiceAccount
  namespace: trimtab
  name: trimtab-sizing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-admission
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: trimtab-admission
subjects:
- kind: ServiceAccount
  namespace: trimtab
  name: trimtab-sizing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-adapter
  namespace: trimtab
rules:
- apiGroups:
  - ''
  resourceNames:
  - trimtab-authority
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-replicas
  namespace: trimtab
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - trimtab-replicas
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - ''
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - ''
  resourceNames:
  - trimtab-alerts
  resources:
  - configmaps
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-sizing
  namespace: trimtab
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - trimtab-sizing
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-admission
  namespace: trimtab
rules:
- apiGroups:
  - ''
  resourceNames:
  - trimtab-sizing-authority
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-adapter
  namespace: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab-adapter
subjects:
- kind: ServiceAccount
  namespace: trimtab
  name: trimtab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-replicas
  namespace: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab-replicas
subjects:
- kind: ServiceAccount
  namespace: trimtab
  name: trimtab
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-sizing
  namespace: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab-sizing
subjects:
- kind: ServiceAccount
  namespace: trimtab
  name: trimtab-sizing
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-admission
  namespace: trimtab
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: trimtab-admission
subjects:
- kind: ServiceAccount
  namespace: trimtab
  name: trimtab-sizing
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab
  namespace: trimtab
spec:
  selector:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/component: main
  ports:
  - name: http
    port: 8080
    targetPort: http
  - name: https
    port: 6443
    targetPort: https
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-sizing
  namespace: trimtab
spec:
  selector:
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/component: sizing
  ports:
  - name: http
    port: 8080
    targetPort: http
  - name: https
    port: 6443
    targetPort: https
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: main
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab
  namespace: trimtab
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: main
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/name: trimtab
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/component: main
        app.kubernetes.io/instance: trimtab
        app.kubernetes.io/name: trimtab
    spec:
      serviceAccountName: trimtab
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
                  app.kubernetes.io/component: main
                  app.kubernetes.io/instance: trimtab
                  app.kubernetes.io/name: trimtab
              topologyKey: topology.kubernetes.io/zone
            weight: 100
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: main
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
        - serve
        - --roles=adapter,replicas
        - --settings=/etc/trimtab/config/settings.yaml
        - --metrics-port=8080
        - --period=2s
        - --log-level=info
        - --prometheus-url=$(PROMETHEUS_URL)
        - --secure-port=6443
        env:
        - name: PROMETHEUS_URL
          valueFrom:
            configMapKeyRef:
              key: url
              name: trimtab-prometheus
        ports:
        - name: http
          containerPort: 8080
        - name: https
          containerPort: 6443
        startupProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 1
          failureThreshold: 120
        readinessProbe:
          httpGet:
            path: /readyz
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
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - mountPath: /etc/trimtab/config
          name: config
          readOnly: true
      volumes:
      - configMap:
          name: trimtab-config
        name: config
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: sizing
    app.kubernetes.io/instance: trimtab
    app.kubernetes.io/name: trimtab
    app.kubernetes.io/version: "0.1.0"
  name: trimtab-sizing
  namespace: trimtab
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: sizing
      app.kubernetes.io/instance: trimtab
      app.kubernetes.io/name: trimtab
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/component: sizing
        app.kubernetes.io/instance: trimtab
        app.kubernetes.io/name: trimtab
    spec:
      serviceAccountName: trimtab-sizing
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
                  app.kubernetes.io/component: sizing
                  app.kubernetes.io/instance: trimtab
                  app.kubernetes.io/name: trimtab
              topologyKey: topology.kubernetes.io/zone
            weight: 100
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: sizing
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
        - serve
        - --roles=sizing
        - --settings=/etc/trimtab/config/settings.yaml
        - --metrics-port=8080
        - --period=2s
        - --log-level=info
        - --prometheus-url=$(PROMETHEUS_URL)
        env:
        - name: PROMETHEUS_URL
          valueFrom:
            configMapKeyRef:
              key: url
              name: trimtab-prometheus
        ports:
        - name: http
          containerPort: 8080
        - name: https
          containerPort: 6443
        startupProbe:
          httpGet:
            path: /healthz
            port: http
          periodSeconds: 1
          failureThreshold: 120
        readinessProbe:
          httpGet:
            path: /readyz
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
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
        volumeMounts:
        - mountPath: /etc/trimtab/config
          name: config
          readOnly: true
      volumes:
      - configMap:
          name: trimtab-sizing-config
        name: config
