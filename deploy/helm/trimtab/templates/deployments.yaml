{{- range $c := include "trimtab.components" . | fromJsonArray }}
{{- $pod := $c.pod }}
{{- $selector := include "trimtab.selector" (list $ $c.id) | fromYaml }}
{{- $annotations := deepCopy $pod.podAnnotations }}
{{- if hasKey $c.files "settings.yaml" }}
  {{- /* These two are read only at the start. Rules and Secrets are read again as they change. */}}
  {{- $_ := set $annotations "checksum/settings" (print (get $c.files "settings.yaml") $.Values.prometheus.url | sha256sum) }}
{{- end }}
{{- if not (hasKey $pod.affinity "podAntiAffinity") }}
  {{- /* Not a second spread constraint: on nodes with no zone, the scheduler would then ignore both. */}}
  {{- $term := dict "topologyKey" "topology.kubernetes.io/zone" "labelSelector" (dict "matchLabels" $selector) }}
  {{- $_ := set $pod.affinity "podAntiAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $term))) }}
{{- end }}
{{- $volumes := list }}
{{- $mounts := list }}
{{- range $name, $source := $c.mounts }}
  {{- $volumes = append $volumes (set $source "name" $name) }}
  {{- $mounts = append $mounts (dict "name" $name "mountPath" (print "/etc/trimtab/" $name) "readOnly" true) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "trimtab.metadata" (dict "root" $ "name" $c.name "component" $c.id) }}
spec:
  replicas: {{ int $pod.replicas }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {{- merge dict $selector $pod.podLabels $.Values.commonLabels | toYaml | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $c.name }}
      enableServiceLinks: false
      {{- /* Above the longest serving.shutdownDelay and the drain after it. */}}
      terminationGracePeriodSeconds: 60
      securityContext: {{- toYaml $pod.podSecurityContext | nindent 8 }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $pod $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with $pod.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        {{- if not .labelSelector }}
          {{- /* Counting the pods of the last rollout would let the new ones end up together. */}}
          {{- $_ := merge . (dict "labelSelector" (dict "matchLabels" $selector) "matchLabelKeys" (list "pod-template-hash")) }}
        {{- end }}
        {{- list . | toYaml | nindent 8 }}
        {{- end }}
      {{- end }}
      {{- if $pod.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      containers:
        - name: trimtab
          {{- with $.Values.image }}
          image: {{ print .repository (empty .digest | ternary (print ":" (.tag | default $.Chart.AppVersion)) (print "@" .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args: {{- toYaml $c.args | nindent 12 }}
          {{- with concat $c.env $pod.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with $pod.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            {{- range $name, $port := $c.ports }}
            - {name: {{ $name }}, containerPort: {{ int $port }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: {{ $c.readiness }}, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml $pod.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- with concat $mounts $pod.volumeMounts }}
          volumeMounts: {{- toYaml . | nindent 12 }}
          {{- end }}
      {{- with concat $volumes $pod.volumes }}
      volumes: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
