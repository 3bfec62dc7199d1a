{{/* The APIs to register, as a JSON list. */}}
{{- define "trimtab.apis" -}}
{{- $apis := concat .Values.apiServices.apis .Values.apiServices.takeOver -}}
{{- if .Values.rules.resource }}{{ $apis = append $apis "resource" }}{{ end -}}
{{- .Values.roles.adapter | ternary ($apis | uniq | sortAlpha) list | toJson -}}
{{- end -}}

{{/*
What the cluster says of each of those, as a JSON list of: api, group, holder (another server, or empty), and
ours (the specs of the APIServices that belong in this release).

A group is held as a whole. Clients prefer its newest version, so adding v1beta2 beside another server's
v1beta1 would take that server's traffic.
*/}}
{{- define "trimtab.apiSurvey" -}}
{{- $versions := .Files.Get "generated/apis.yaml" | fromYaml -}}
{{- $service := print .Release.Namespace "/" (include "trimtab.name" .) -}}
{{- $release := print .Release.Namespace "/" .Release.Name -}}
{{- $survey := list -}}
{{- range $api := include "trimtab.apis" . | fromJsonArray -}}
  {{- $holder := "" }}{{ $ours := list }}{{ $absent := list -}}
  {{- range $spec := get $versions $api -}}
    {{- $name := print $spec.version "." $spec.group -}}
    {{- with lookup "apiregistration.k8s.io/v1" "APIService" "" $name -}}
      {{- $server := "the API server itself" -}}
      {{- with .spec.service }}{{ $server = print .namespace "/" .name }}{{ end -}}
      {{- if ne $server $service }}{{ $holder = $server }}{{ end -}}
      {{- $notes := .metadata.annotations | default dict -}}
      {{- $owned := eq $release (print (get $notes "meta.helm.sh/release-namespace") "/" (get $notes "meta.helm.sh/release-name")) -}}
      {{- if and $owned (eq $server $service) -}}
        {{- $ours = append $ours $spec -}}
      {{- else if and $owned (ne (get $notes "helm.sh/resource-policy") "keep") -}}
        {{- fail (printf "the APIService %s belongs to this release, but %s serves it now, and Helm would take it back or delete it. To leave it: kubectl annotate apiservice %s helm.sh/resource-policy=keep" $name $server $name) -}}
      {{- end -}}
    {{- else -}}
      {{- $absent = append $absent $spec -}}
    {{- end -}}
  {{- end -}}
  {{- $group := (first (get $versions $api)).group -}}
  {{- $survey = append $survey (dict "api" $api "group" $group "holder" $holder "ours" (empty $holder | ternary (concat $ours $absent) list)) -}}
{{- end -}}
{{- toJson $survey -}}
{{- end -}}
