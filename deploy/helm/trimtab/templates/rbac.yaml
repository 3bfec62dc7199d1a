{{/* Takes root, component, name, kind and role, and may take namespace. */}}
{{- define "trimtab.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
{{ include "trimtab.metadata" (dict "root" .root "name" .name "component" .component.id "namespace" .namespace) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .role }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ .root.Release.Namespace | quote }}, name: {{ .component.name }}}
{{- end }}

{{/* Takes root, component, name, rules and namespace, which is false for a ClusterRole. */}}
{{- define "trimtab.grant" }}
{{- if .rules }}
{{- $kind := kindIs "bool" .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "trimtab.metadata" (dict "root" .root "name" .name "component" .component.id "namespace" .namespace) }}
rules: {{- toYaml .rules | nindent 2 }}
{{- include "trimtab.binding" (merge (dict "kind" $kind "role" .name) .) }}
{{- end }}
{{- end }}

{{/* Takes root, name, rules and into, which is the built-in role that gains them. */}}
{{- define "trimtab.aggregated" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "trimtab.metadata" (dict "root" .root "name" .name "namespace" false "labels" (dict (print "rbac.authorization.k8s.io/aggregate-to-" .into) "true")) }}
rules: {{- toYaml .rules | nindent 2 }}
{{- end }}

{{- $name := include "trimtab.name" . }}
{{- $targets := list }}
{{- range .Values.proportional.targets }}{{ $targets = append $targets (base . | quote) }}{{ end }}
{{- $rules := .Files.Get "generated/rbac.yaml"
  | replace "WEBHOOK_OWNER" (print $name "-admission")
  | replace "WEBHOOK_AUTHORITY" (print $name "-sizing-authority")
  | replace "WEBHOOK" (print $name "-sizing")
  | replace "OWNER" (print $name "-adapter")
  | replace "AUTHORITY" (print $name "-authority")
  | replace "PARAMETERS" (.Values.proportional.existingConfigMap | default (print $name "-proportional") | quote)
  | replace "TARGETS" (join ", " $targets)
  | fromYaml
}}

{{- range $c := include "trimtab.components" . | fromJsonArray }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "trimtab.metadata" (dict "root" $ "name" $c.name "component" $c.id "annotations" $c.pod.serviceAccountAnnotations) }}

{{- range $role := $c.roles }}
  {{- $about := dict "root" $ "component" $c "name" (print $name "-" $role) }}
  {{- $parts := list $role }}
  {{- if eq $role "adapter" }}
    {{- $parts = concat $parts (list "owner") (include "trimtab.apis" $ | fromJsonArray) }}
    {{- if eq $.Values.tls.mode "trimtab" }}{{ $parts = append $parts "authority" }}{{ end }}
    {{- if $.Values.rbac.bindInKubeSystem }}
      {{- include "trimtab.binding" (dict "root" $ "component" $c "name" (print $name "-authentication-reader") "namespace" "kube-system" "kind" "Role" "role" "extension-apiserver-authentication-reader") }}
    {{- else }}
      {{- $parts = append $parts "authenticationReader" }}
    {{- end }}
  {{- end }}

  {{- $cluster := list }}{{ $namespaced := list }}
  {{- range $parts }}
    {{- $cluster = concat $cluster (get $rules .).cluster }}
    {{- $namespaced = concat $namespaced (get $rules .).namespaced }}
  {{- end }}
  {{- $cluster = concat $cluster (get $.Values.rbac.extraRules $role | default list) }}
  {{- $namespace := eq $role "proportional" | ternary $.Values.proportional.namespace "" }}
  {{- include "trimtab.grant" (merge (dict "rules" $cluster "namespace" false) $about) }}
  {{- include "trimtab.grant" (merge (dict "rules" $namespaced "namespace" $namespace) $about) }}
{{- end }}

{{- /* A ClusterRole of its own, so that turning the webhook off removes what that role owns. */}}
{{- with dig "settings" "admission" dict $c }}
  {{- $about := dict "root" $ "component" $c "name" .owner }}
  {{- include "trimtab.grant" (merge (dict "rules" $rules.webhook.cluster "namespace" false) $about) }}
  {{- if .authoritySecret }}
    {{- include "trimtab.grant" (merge (dict "rules" $rules.webhookAuthority.namespaced "namespace" "") $about) }}
  {{- end }}
{{- end }}

{{- /* Cluster API's objects are in this cluster, unless the provider has a kubeconfig of its own. */}}
{{- $providers := dig "settings" "nodes" "providers" dict $c | default dict }}
{{- if hasKey $providers "clusterapi" }}
  {{- $provider := $providers.clusterapi | default dict }}
  {{- if not $provider.kubeconfig }}
    {{- include "trimtab.grant" (dict "root" $ "component" $c "name" (print $name "-clusterapi") "rules" $rules.clusterApi.cluster "namespace" ($provider.namespace | default false)) }}
  {{- end }}
{{- end }}
{{- end }}

{{- if has "resource" (include "trimtab.apis" . | fromJsonArray) }}
  {{- include "trimtab.aggregated" (dict "root" $ "name" (print $name "-resource-metrics-reader") "into" "view" "rules" $rules.resourceMetricsReader.cluster) }}
{{- end }}

{{- range $into := .Values.rbac.aggregate | ternary (list "view" "edit") list }}
  {{- $gained := list }}
  {{- range list "replicas" "sizing" }}
    {{- if get $.Values.roles . }}{{ $gained = concat $gained (get $rules (print . "-" $into)).cluster }}{{ end }}
  {{- end }}
  {{- with $gained }}
    {{- include "trimtab.aggregated" (dict "root" $ "name" (print $name "-" $into) "into" $into "rules" .) }}
  {{- end }}
{{- end }}
