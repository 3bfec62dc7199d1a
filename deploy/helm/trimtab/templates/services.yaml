{{- range $c := include "trimtab.components" . | fromJsonArray }}
{{- if ne $c.id "proportional" }}
---
apiVersion: v1
kind: Service
{{ include "trimtab.metadata" (dict "root" $ "name" $c.name "component" $c.id) }}
spec:
  selector: {{- include "trimtab.selector" (list $ $c.id) | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if $c.ports.https }}
    - {name: https, port: 6443, targetPort: https}
    {{- end }}
{{- end }}
{{- end }}
