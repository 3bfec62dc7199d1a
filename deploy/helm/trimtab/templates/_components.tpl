{{/*
What runs. Every other template ranges over this, so a new Deployment needs an entry here and in `deployments`.

Each has: id, name, roles, args, env, ports, readiness (a path), files (for its ConfigMap), mounts (volumes by
name, each at /etc/trimtab/NAME) and pod (its part of `deployments`).
*/}}
{{- define "trimtab.components" -}}
{{- $components := list -}}
{{- range $id, $hosted := dict "main" (list "adapter" "replicas") "nodes" (list "nodes") "sizing" (list "sizing") "proportional" (list "proportional") -}}
  {{- $roles := list -}}
  {{- range $hosted }}{{ if get $.Values.roles . }}{{ $roles = append $roles . }}{{ end }}{{ end -}}
  {{- if $roles -}}
    {{- $pod := deepCopy $.Values.deployments.all -}}
    {{- range $key, $value := get $.Values.deployments $id | default dict }}{{ $_ := set $pod $key $value }}{{ end -}}
    {{- $name := print (include "trimtab.name" $) (eq $id "main" | ternary "" (print "-" $id)) -}}
    {{- $component := dict "id" $id "name" $name "roles" $roles "pod" $pod "env" list "files" dict "mounts" dict -}}
    {{- $_ := include (eq $id "proportional" | ternary "trimtab.proportional" "trimtab.serve") (list $ $component) -}}
    {{- $components = append $components $component -}}
  {{- end -}}
{{- end -}}
{{- if not $components }}{{ fail "every role is off. Turn one on, such as roles.adapter=true" }}{{ end -}}
{{- toJson $components -}}
{{- end -}}

{{/* Fills in a component that runs `trimtab serve`. Takes (list $ COMPONENT), as do those below. */}}
{{- define "trimtab.serve" -}}
{{- $root := first . }}{{ $c := last . }}{{ $values := $root.Values -}}
{{- $_ := set $c "readiness" "/readyz" -}}
{{- $_ := set $c "ports" (dict "http" $values.ports.http) -}}
{{- /* Not named as a Lease is: Kustomize would add its hash to the Lease's name in the Role. */ -}}
{{- $_ := set $c.mounts "config" (dict "configMap" (dict "name" (print $c.name "-config"))) -}}
{{- $_ := set $c "args" (list
  "serve"
  (print "--roles=" (join "," $c.roles))
  "--settings=/etc/trimtab/config/settings.yaml"
  (print "--metrics-port=" $values.ports.http)
  (print "--period=" $values.period)
  (print "--log-level=" $values.logLevel)
) -}}

{{- $settings := deepCopy $values.settings -}}
{{- $_ := set $c "settings" (eq $c.id "main" | ternary (omit $settings "nodes" "sizing") (pick $settings "prometheus" "serving" "leaderElection" $c.id)) -}}
{{- if ne $c.id "nodes" -}}
  {{- $_ := required "set prometheus.url, such as http://prometheus.monitoring:9090" $values.prometheus.url -}}
{{- end -}}
{{- if eq $c.id "main" }}{{ $_ := include "trimtab.rules" . }}{{ end -}}
{{- if $values.prometheus.url }}{{ $_ := include "trimtab.prometheus" . }}{{ end -}}
{{- if has "adapter" $c.roles }}{{ $_ := include "trimtab.serving" . }}{{ end -}}
{{- if and (has "sizing" $c.roles) $values.admissionWebhook.enabled }}{{ $_ := include "trimtab.admission" . }}{{ end -}}
{{- if and (has "replicas" $c.roles) $values.alertWebhook.token.secretName -}}
  {{- $file := include "trimtab.mountKey" (list $c "webhook" $values.alertWebhook.token) -}}
  {{- $_ := mergeOverwrite $c.settings (dict "alerts" (dict "webhookTokenFile" $file)) -}}
{{- end -}}
{{- $_ := set $c.files "settings.yaml" (print (toYaml $c.settings) "\n") -}}
{{- end -}}

{{- define "trimtab.rules" -}}
{{- $rules := (first .).Values.rules }}{{ $c := last . -}}
{{- if $rules.existing -}}
  {{- $_ := set $c.mounts "rules" (dict "configMap" (dict "name" $rules.existing)) -}}
  {{- $_ := set $c "args" (append $c.args "--rules=/etc/trimtab/rules/config.yaml") -}}
{{- else if $rules -}}
  {{- $_ := set $c.files "rules.yaml" (print (toYaml (dict "rules" $rules)) "\n") -}}
  {{- $_ := set $c "args" (append $c.args "--rules=/etc/trimtab/config/rules.yaml") -}}
{{- end -}}
{{- end -}}

{{/* The URL comes by way of a ConfigMap, where the kubelet expands nothing and Kustomize can set it. */}}
{{- define "trimtab.prometheus" -}}
{{- $root := first . }}{{ $c := last . }}{{ $given := $root.Values.prometheus -}}
{{- $url := dict "name" (print (include "trimtab.name" $root) "-prometheus") "key" "url" -}}
{{- $_ := set $c "env" (append $c.env (dict "name" "PROMETHEUS_URL" "valueFrom" (dict "configMapKeyRef" $url))) -}}
{{- $_ := set $c "args" (append $c.args "--prometheus-url=$(PROMETHEUS_URL)") -}}

{{- $access := dict -}}
{{- if $given.bearerToken.secretName -}}
  {{- if $given.basicAuth.secretName }}{{ fail "prometheus.bearerToken and prometheus.basicAuth exclude each other. Keep one" }}{{ end -}}
  {{- $_ := set $access "bearerTokenFile" (include "trimtab.mountKey" (list $c "prometheus-token" $given.bearerToken)) -}}
{{- end -}}
{{- if or $given.basicAuth.username $given.basicAuth.secretName -}}
  {{- $_ := required "prometheus.basicAuth needs both username and secretName" (and $given.basicAuth.username $given.basicAuth.secretName) -}}
  {{- $file := include "trimtab.mountKey" (list $c "prometheus-password" $given.basicAuth) -}}
  {{- $_ := set $access "basicAuth" (dict "username" $given.basicAuth.username "passwordFile" $file) -}}
{{- end -}}
{{- if $given.authority.secretName -}}
  {{- $_ := set $access "tls" (dict "caFile" (include "trimtab.mountKey" (list $c "prometheus-authority" $given.authority))) -}}
{{- end -}}
{{- with $given.clientCertificate.secretName -}}
  {{- $_ := set $c.mounts "prometheus-client" (dict "secret" (dict "secretName" .)) -}}
  {{- $_ := merge $access (dict "tls" (dict "certFile" "/etc/trimtab/prometheus-client/tls.crt" "keyFile" "/etc/trimtab/prometheus-client/tls.key")) -}}
{{- end -}}
{{- with $access }}{{ $_ := mergeOverwrite $c.settings (dict "prometheus" .) }}{{ end -}}
{{- end -}}

{{/* The adapter's port, certificate and APIServices. */}}
{{- define "trimtab.serving" -}}
{{- $root := first . }}{{ $c := last . }}{{ $values := $root.Values -}}
{{- $_ := set $c.ports "https" $values.ports.https -}}
{{- $_ := set $c "args" (append $c.args (print "--secure-port=" $values.ports.https)) -}}
{{- $registration := dict
  "service" $c.name
  "port" 6443
  "apis" (include "trimtab.apis" $root | fromJsonArray)
  "takeOver" $values.apiServices.takeOver
  "owner" (print $c.name "-adapter")
-}}
{{- $_ := set $c.settings "registration" (merge $registration (include "trimtab.authority" . | fromJson)) -}}
{{- if $c.mounts.tls -}}
  {{- $_ := set $c "args" (concat $c.args (list "--tls-cert-file=/etc/trimtab/tls/tls.crt" "--tls-private-key-file=/etc/trimtab/tls/tls.key")) -}}
{{- end -}}
{{- end -}}

{{/* The admission webhook's port, certificate and MutatingWebhookConfiguration. */}}
{{- define "trimtab.admission" -}}
{{- $root := first . }}{{ $c := last . }}{{ $port := $root.Values.ports.https -}}
{{- $_ := set $c.ports "https" $port -}}
{{- $admission := dict "service" $c.name "port" 6443 "listenPort" $port "name" $c.name "owner" (print (include "trimtab.name" $root) "-admission") -}}
{{- $_ := set $c.settings "admission" (merge $admission (include "trimtab.authority" . | fromJson)) -}}
{{- if $c.mounts.tls -}}
  {{- $_ := merge $admission (dict "certFile" "/etc/trimtab/tls/tls.crt" "keyFile" "/etc/trimtab/tls/tls.key") -}}
{{- end -}}
{{- end -}}

{{/* Mounts the component's certificate, unless it makes its own, and gives the setting for the authority as JSON. */}}
{{- define "trimtab.authority" -}}
{{- $tls := (first .).Values.tls }}{{ $c := last . -}}
{{- if eq $tls.mode "trimtab" -}}
  {{- if or $tls.secretName $tls.issuerRef }}{{ fail "tls.secretName and tls.issuerRef do nothing while tls.mode is trimtab. Set it to secret or cert-manager" }}{{ end -}}
  {{- dict "authoritySecret" (print $c.name "-authority") | toJson -}}
{{- else -}}
  {{- $_ := set $c.mounts "tls" (dict "secret" (dict "secretName" (include "trimtab.tlsSecret" .))) -}}
  {{- dict "caFile" (print "/etc/trimtab/tls/" $tls.authorityKey) | toJson -}}
{{- end -}}
{{- end -}}

{{- define "trimtab.proportional" -}}
{{- $values := (first .).Values }}{{ $c := last . }}{{ $given := $values.proportional -}}
{{- if not $given.targets }}{{ fail "set proportional.targets, such as [deployment/coredns]" }}{{ end -}}
{{- if ne 1 (len (compact (list $given.linear $given.ladder $given.existingConfigMap))) -}}
  {{- fail "set exactly one of proportional.linear, proportional.ladder and proportional.existingConfigMap" -}}
{{- end -}}
{{- $_ := set $c "readiness" "/last-poll" -}}
{{- $_ := set $c "ports" (dict "http" $values.ports.http) -}}
{{- $_ := set $c "env" (list (dict "name" "MY_POD_NAMESPACE" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.namespace")))) -}}
{{- $_ := set $c "args" (compact (list
  "proportional"
  (print "--target=" (join "," $given.targets))
  (print "--configmap=" ($given.existingConfigMap | default $c.name))
  (print "--poll-period-seconds=" (int $given.pollPeriodSeconds))
  (print "--bind-address=0.0.0.0:" $values.ports.http)
  (and $given.namespace (print "--namespace=" $given.namespace))
  (and $given.nodeLabels (print "--nodelabels=" (replace "$" "$$" $given.nodeLabels)))
)) -}}
{{- end -}}

{{/* Mounts one key of a Secret, and gives its path. Takes (list COMPONENT VOLUME SOURCE). */}}
{{- define "trimtab.mountKey" -}}
{{- $volume := index . 1 }}{{ $source := last . -}}
{{- $items := list (dict "key" $source.key "path" $source.key) -}}
{{- $_ := set (first .).mounts $volume (dict "secret" (dict "secretName" $source.secretName "items" $items)) -}}
/etc/trimtab/{{ $volume }}/{{ $source.key }}
{{- end -}}

{{- define "trimtab.tlsSecret" -}}
{{- $tls := (first .).Values.tls }}{{ $c := last . -}}
{{- if eq $tls.mode "secret" -}}
  {{- required "tls.mode is secret, so set tls.secretName" $tls.secretName -}}
{{- else -}}
  {{- and (eq $c.id "main") $tls.secretName | default (print $c.name "-tls") -}}
{{- end -}}
{{- end -}}
