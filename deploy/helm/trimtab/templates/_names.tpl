{{/* The main Deployment's name, and the start of every other. */}}
{{- define "trimtab.name" -}}
{{- $name := contains "trimtab" .Release.Name | ternary .Release.Name (print .Release.Name "-trimtab") -}}
{{- $name | replace "." "-" | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "trimtab.selector" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{/* Takes root and name, and may take component, namespace (false for none), labels and annotations. */}}
{{- define "trimtab.metadata" -}}
{{- $root := .root -}}
{{- $labels := include "trimtab.selector" (list $root .component) | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" $root.Chart.AppVersion -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" $root.Release.Service -}}
{{- $metadata := dict "name" .name "labels" (merge $labels (.labels | default dict) $root.Values.commonLabels) -}}
{{- if not (kindIs "bool" .namespace) -}}
  {{- $_ := set $metadata "namespace" (.namespace | default $root.Release.Namespace) -}}
{{- end -}}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
{{- toYaml (dict "metadata" $metadata) -}}
{{- end -}}
