{{- /* Not in crds/, which Helm never upgrades. */}}
{{- if and .Values.crds.install (or .Values.roles.replicas .Values.roles.nodes .Values.roles.sizing) }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $path, $_ := .Files.Glob "generated/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
---
{{ include "trimtab.metadata" (dict "root" $ "name" $crd.metadata.name "namespace" false "annotations" $kept) }}
{{ omit $crd "metadata" | toYaml }}
{{- end }}
{{- end }}
