{{- if eq .Values.apiServices.createdBy "helm" }}
{{- range include "trimtab.apiSurvey" . | fromJsonArray }}
{{- range .ours }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
{{ include "trimtab.metadata" (dict "root" $ "name" (print .version "." .group) "namespace" false) }}
spec:
  {{- toYaml . | nindent 2 }}
  service:
    namespace: {{ $.Release.Namespace | quote }}
    name: {{ include "trimtab.name" $ }}
    port: 6443
{{- end }}
{{- end }}
{{- end }}
