{{- if eq .Values.apiServices.createdBy "helm" }}
{{- range include "trimtab.apiSurvey" . | fromJsonArray }}
{{- range .ours }}
---
# Under `helm template` or Argo CD the chart cannot see who holds this, and applying it would take it from them.
# There, set apiServices.createdBy=trimtab. `helm install` and `helm upgrade` do look.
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
