# Only a leader exports a loop's series, so they stop in one pod and start in another. `last_over_time` spans
# that gap and `max by` drops the pod's labels: a change of leader neither restarts `for` nor resolves an alert.
groups:
  - name: trimtab-autoscalers
    rules:
      - alert: TrimtabStuckAtMaximum
        expr: |
          max by (namespace, autoscaler) (last_over_time(trimtab_autoscaler_limited{limit="max_replicas"}[3m])) == 1
          unless on (namespace, autoscaler) last_over_time(trimtab_autoscaler_info{mode="Observe"}[3m])
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A workload needs more replicas than it may have.
          description: "{{ $labels.namespace }}/{{ $labels.autoscaler }} has asked for more than maxReplicas for 15 minutes."
          runbook_url: docs/runbooks.md#trimtabstuckatmaximum

      - alert: TrimtabMetricFailing
        expr: |
          max by (namespace, autoscaler, source) (last_over_time(trimtab_autoscaler_source_failing[3m])) == 1
          unless on (namespace, autoscaler) last_over_time(trimtab_autoscaler_info{mode="Observe"}[3m])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A workload is not following one of its metrics.
          description: "The metric {{ $labels.source }} of {{ $labels.namespace }}/{{ $labels.autoscaler }} has failed for 10 minutes."
          runbook_url: docs/runbooks.md#trimtabmetricfailing

      - alert: TrimtabCannotScale
        expr: |
          max by (namespace, autoscaler) (last_over_time(trimtab_autoscaler_limited{limit="failure"}[3m])) == 1
          unless on (namespace, autoscaler) max_over_time(trimtab_autoscaler_source_failing[3m]) == 1
          unless on (namespace, autoscaler) last_over_time(trimtab_autoscaler_info{mode="Observe"}[3m])
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: An Autoscaler cannot reach a decision.
          description: "{{ $labels.namespace }}/{{ $labels.autoscaler }} has had an invalid spec, or a workload that cannot be read, for 10 minutes."
          runbook_url: docs/runbooks.md#trimtabcannotscale

      # Counts turns, not scale events: one long climb and one long descent have many events.
      - alert: TrimtabFlapping
        expr: |
          changes(
            (
              sgn(
                max by (namespace, autoscaler) (trimtab_autoscaler_current_replicas)
                - max by (namespace, autoscaler) (trimtab_autoscaler_current_replicas offset 1m)
              ) != 0
            )[1h:1m]
          ) >= 10
          unless on (namespace, autoscaler) last_over_time(trimtab_autoscaler_info{mode="Observe"}[1h])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A workload keeps growing and shrinking.
          description: "{{ $labels.namespace }}/{{ $labels.autoscaler }} has changed direction {{ $value }} times in an hour."
          runbook_url: docs/runbooks.md#trimtabflapping

      # A wider span, so that a short outage does not cost hours of waiting.
      - alert: TrimtabPausedForLong
        expr: |
          max by (namespace, autoscaler) (last_over_time(trimtab_autoscaler_paused[15m])) == 1
          or max by (node_group) (last_over_time(trimtab_node_group_paused[15m])) == 1
          or max by (namespace, sizer) (last_over_time(trimtab_sizer_paused[15m])) == 1
        for: 12h
        labels:
          severity: info
        annotations:
          summary: A pause may have been forgotten.
          description: "{{ with $labels.node_group }}The node group {{ . }}{{ else }}{{ if $labels.sizer }}The Sizer {{ end }}{{ $labels.namespace }}/{{ $labels.autoscaler }}{{ $labels.sizer }}{{ end }} has been paused for 12 hours."
          runbook_url: docs/runbooks.md#trimtabpausedforlong

  - name: trimtab-nodes
    rules:
      # Longer than nodes.provisionTime, within which a machine may still join.
      - alert: TrimtabPodsPending
        expr: |
          sum(max by (outcome) (last_over_time(trimtab_pending_pods{outcome!="other"}[3m]))) > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: Pods are waiting for a node.
          description: "There have been pods with no node for 20 minutes, and there are {{ $value }} now."
          runbook_url: docs/runbooks.md#trimtabpodspending

      # `max_over_time` also spans the retry between two back-offs. One back-off, of 5 minutes, stays silent.
      - alert: TrimtabNodeGroupBackedOff
        expr: |
          max by (node_group) (max_over_time(trimtab_node_group_backed_off[5m])) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A node group keeps failing to get machines.
          description: "The node group {{ $labels.node_group }} has been backed off, or retrying, for 15 minutes."
          runbook_url: docs/runbooks.md#trimtabnodegroupbackedoff

  - name: trimtab-sizers
    rules:
      # `state` is dropped, so that going from one of these to another does not restart `for`.
      - alert: TrimtabSizerStuck
        expr: |
          max by (namespace, sizer) (
            last_over_time(trimtab_sizer_state{state=~"InvalidSpec|ConflictingSizer|HistoryFailed|NoHistory|PartialHistory|Halted|Held"}[3m])
          )
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: A Sizer cannot bring its pods to the right size.
          description: "The Sizer {{ $labels.namespace }}/{{ $labels.sizer }} has been unable to recommend, or to resize, for an hour."
          runbook_url: docs/runbooks.md#trimtabsizerstuck

      - alert: TrimtabNewPodsNotSized
        expr: |
          max by (namespace, sizer) (last_over_time(trimtab_sizer_condition{condition="Admitting"}[3m])) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: New pods get their template's requests.
          description: "The admission webhook has not been sizing the pods of the Sizer {{ $labels.namespace }}/{{ $labels.sizer }} for 15 minutes."
          runbook_url: docs/runbooks.md#trimtabnewpodsnotsized

  - name: trimtab-service
    rules:
      # A role is taken to be on if any replica has played it in the last 6 hours.
      - alert: TrimtabNoLeader
        expr: |
          group by (role) (last_over_time(trimtab_leader[6h]))
          unless on (role) trimtab_leader == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: One of trimtab's loops has stopped.
          description: "No replica has led the {{ $labels.role }} role for 3 minutes, so nothing that it scales is changing."
          runbook_url: docs/runbooks.md#trimtabnoleader

      - alert: TrimtabReloadFailed
        expr: |
          min by (config) (trimtab_config_last_reload_successful) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: trimtab has refused a changed file.
          description: "The new {{ $labels.config }} could not be loaded. The last good version is in use until the pod restarts."
          runbook_url: docs/runbooks.md#trimtabreloadfailed

      - alert: TrimtabCertificateExpiring
        expr: |
          min(trimtab_serving_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The metrics APIs' certificate has not been renewed.
          description: "The serving certificate has {{ $value | humanizeDuration }} left. After that, HPAs get no metrics from trimtab."
          runbook_url: docs/runbooks.md#trimtabcertificateexpiring
