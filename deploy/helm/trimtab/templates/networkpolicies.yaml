{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- range $c := include "trimtab.components" . | fromJsonArray }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "trimtab.metadata" (dict "root" $ "name" $c.name "component" $c.id) }}
spec:
  podSelector:
    matchLabels: {{- include "trimtab.selector" (list $ $c.id) | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    {{- range $port, $_ := $c.ports }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      {{- with eq $port "https" | ternary $policy.apiServerFrom $policy.monitoringFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- with $policy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
