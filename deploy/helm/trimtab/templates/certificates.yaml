{{- $served := list }}
{{- range include "trimtab.components" . | fromJsonArray }}{{ if .ports.https }}{{ $served = append $served . }}{{ end }}{{ end }}
{{- if and $served (eq .Values.tls.mode "cert-manager") }}
{{- $name := include "trimtab.name" . }}
{{- if not .Values.tls.issuerRef }}
{{- /* An authority of its own, so that a renewal of the serving certificate leaves the caBundle as it is. */}}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "trimtab.metadata" (dict "root" $ "name" (print $name "-self-signed")) }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "trimtab.metadata" (dict "root" $ "name" (print $name "-issuer")) }}
spec:
  isCA: true
  commonName: {{ $name }}-issuer
  secretName: {{ $name }}-issuer
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "trimtab.metadata" (dict "root" $ "name" $name) }}
spec:
  ca: {secretName: {{ $name }}-issuer}
{{- end }}
{{- range $c := $served }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "trimtab.metadata" (dict "root" $ "name" $c.name) }}
spec:
  secretName: {{ $c.mounts.tls.secret.secretName | quote }}
  dnsNames: [{{ $c.name }}.{{ $.Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {{ $.Values.tls.issuerRef | default (dict "name" $name) | toJson }}
{{- end }}
{{- end }}
