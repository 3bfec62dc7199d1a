{{- $name := include "trimtab.name" . }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "trimtab.metadata" (dict "root" $ "name" $name "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "trimtab.selector" (list $ "") | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      {{- /* A series' namespace is its Autoscaler's, and not trimtab's. */}}
      honorLabels: true
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "trimtab.metadata" (dict "root" $ "name" $name "labels" .Values.prometheusRule.labels) }}
{{- $file := .Files.Get "generated/alerts.yaml" | fromYaml }}
{{- range $file.groups }}
  {{- range .rules }}
    {{- with .annotations }}
      {{- $_ := set . "runbook_url" (replace "docs/runbooks.md" $.Values.prometheusRule.runbookUrl .runbook_url) }}
    {{- end }}
  {{- end }}
{{- end }}
spec: {{- toYaml $file | nindent 2 }}
{{ end }}
