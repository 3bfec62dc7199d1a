{{- define "trimtab.configMap" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "trimtab.metadata" . }}
{{ toYaml (dict "data" .data) }}
{{ end }}

{{- $needsUrl := false }}
{{- range $c := include "trimtab.components" . | fromJsonArray }}
  {{- with $c.files }}
    {{- $needsUrl = true }}
    {{- include "trimtab.configMap" (dict "root" $ "name" (print $c.name "-config") "component" $c.id "data" .) }}
  {{- end }}
  {{- if eq $c.id "proportional" }}
    {{- range $mode, $parameters := pick $.Values.proportional "linear" "ladder" }}
      {{- if $parameters }}
        {{- include "trimtab.configMap" (dict "root" $ "name" $c.name "component" $c.id "namespace" $.Values.proportional.namespace "data" (dict $mode (toJson $parameters))) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{- if and $needsUrl .Values.prometheus.url }}
  {{- include "trimtab.configMap" (dict "root" $ "name" (print (include "trimtab.name" $) "-prometheus") "data" (pick .Values.prometheus "url")) }}
{{- end }}

{{- with .Values.dashboards }}
  {{- if .enabled }}
    {{- range $path, $_ := $.Files.Glob "generated/dashboards/*.json" }}
      {{- /* The sidecar puts every chart's files in one folder. */}}
      {{- $file := print "trimtab-" (base $path | trimPrefix "trimtab-") }}
      {{- $name := print (include "trimtab.name" $) "-dashboard-" ($file | trimPrefix "trimtab-" | trimSuffix ".json") }}
      {{- include "trimtab.configMap" (merge (dict "root" $ "name" $name "data" (dict $file ($.Files.Get $path))) (omit $.Values.dashboards "enabled")) }}
    {{- end }}
  {{- end }}
{{- end }}
