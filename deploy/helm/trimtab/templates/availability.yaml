{{- $critical := list }}
{{- range $c := include "trimtab.components" . | fromJsonArray }}
{{- if hasPrefix "system-" $c.pod.priorityClassName }}{{ $critical = append $critical $c.pod.priorityClassName }}{{ end }}
{{- if and $.Values.podDisruptionBudget.enabled (gt (int $c.pod.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "trimtab.metadata" (dict "root" $ "name" $c.name "component" $c.id) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "trimtab.selector" (list $ $c.id) | nindent 6 }}
{{- end }}
{{- end }}

{{- /* GKE admits critical pods only where a quota covers them. This one is too large to limit a neighbour. */}}
{{- with $critical }}
---
apiVersion: v1
kind: ResourceQuota
{{ include "trimtab.metadata" (dict "root" $ "name" (print (include "trimtab.name" $) "-critical-pods")) }}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: {{ uniq . | toJson }}}
{{- end }}
