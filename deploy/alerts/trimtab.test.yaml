# promtool test rules deploy/alerts/trimtab.test.yaml
#
# Where pod `a` goes stale and pod `b` begins, the leader has changed.
rule_files: [trimtab.rules.yaml]
evaluation_interval: 1m
tests:
  - name: stuck at maximum, through a change of leader, until there is room
    interval: 1m
    input_series:
      - series: trimtab_autoscaler_limited{namespace="shop", autoscaler="web", limit="max_replicas", pod="a"}
        values: 1x9 stale
      - series: trimtab_autoscaler_limited{namespace="shop", autoscaler="web", limit="max_replicas", pod="b"}
        values: _x12 1x8 stale
    alert_rule_test:
      - {alertname: TrimtabStuckAtMaximum, eval_time: 14m, exp_alerts: []}
      - alertname: TrimtabStuckAtMaximum
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, autoscaler: web}
            exp_annotations:
              summary: A workload needs more replicas than it may have.
              description: shop/web has asked for more than maxReplicas for 15 minutes.
              runbook_url: docs/runbooks.md#trimtabstuckatmaximum
      - {alertname: TrimtabStuckAtMaximum, eval_time: 24m, exp_alerts: []}

  - name: a short peak, or another limit, is not stuck
    interval: 1m
    input_series:
      - series: trimtab_autoscaler_limited{namespace="shop", autoscaler="peak", limit="max_replicas", pod="a"}
        values: 1x9 stale
      - series: trimtab_autoscaler_limited{namespace="shop", autoscaler="quiet", limit="min_replicas", pod="a"}
        values: 1x20
    alert_rule_test:
      - {alertname: TrimtabStuckAtMaximum, eval_time: 15m, exp_alerts: []}

  - name: one metric of two fails, through a change of leader, and recovers
    interval: 1m
    input_series:
      - series: trimtab_autoscaler_source_failing{namespace="shop", autoscaler="web", source="queue", pod="a"}
        values: 1x4 stale
      - series: trimtab_autoscaler_source_failing{namespace="shop", autoscaler="web", source="queue", pod="b"}
        values: _x7 1x7 0x5
      - series: trimtab_autoscaler_source_failing{namespace="shop", autoscaler="web", source="cpu", pod="b"}
        values: 0x20
      - series: trimtab_autoscaler_limited{namespace="shop", autoscaler="web", limit="failure", pod="b"}
        values: 1x14 stale
    alert_rule_test:
      - {alertname: TrimtabMetricFailing, eval_time: 9m, exp_alerts: []}
      - alertname: TrimtabMetricFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, autoscaler: web, source: queue}
            exp_annotations:
              summary: A workload is not following one of its metrics.
              description: The metric queue of shop/web has failed for 10 minutes.
              runbook_url: docs/runbooks.md#trimtabmetricfailing
      - {alertname: TrimtabCannotScale, eval_time: 12m, exp_alerts: []}
      - {alertname: TrimtabMetricFailing, eval_time: 15m, exp_alerts: []}

  - name: a metric that fails now and then is not failing
    interval: 1m
    input_series:
      - series: trimtab_autoscaler_source_failing{namespace="shop", autoscaler="web", source="queue", pod="a"}
        values: 1 0 1 0 1 0 1 0 1 0 1 0 1
    alert_rule_test:
      - {alertname: TrimtabMetricFailing, eval_time: 12m, exp_alerts: []}

  - name: a workload is missing, through a change of leader, and comes back
    interval: 1m
    input_series:
      - series: trimtab_autoscaler_limited{namespace="shop", autoscaler="web", limit="failure", pod="a"}
        values: 1x4 stale
      - series: trimtab_autoscaler_limited{namespace="shop", autoscaler="web", limit="failure", pod="b"}
        values: _x7 1x7 stale
    alert_rule_test:
      - {alertname: TrimtabCannotScale, eval_time: 9m, exp_alerts: []}
      - alertname: TrimtabCannotScale
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, autoscaler: web}
            exp_annotations:
              summary: An Autoscaler cannot reach a decision.
              description: shop/web has had an invalid spec, or a workload that cannot be read, for 10 minutes.
              runbook_url: docs/runbooks.md#trimtabcannotscale
      - {alertname: TrimtabCannotScale, eval_time: 18m, exp_alerts: []}

  - name: flapping, with half of the turns under each leader, until it settles
    interval: 1m
    input_series:
      - series: trimtab_autoscaler_current_replicas{namespace="shop", autoscaler="web", pod="a"}
        values: 4x2 8x2 4x2 8x2 4x2 8x2 4x1 stale
      - series: trimtab_autoscaler_current_replicas{namespace="shop", autoscaler="web", pod="b"}
        values: _x21 4x2 8x2 4x2 8x2 4x2 8x60
    alert_rule_test:
      - {alertname: TrimtabFlapping, eval_time: 40m, exp_alerts: []}
      - alertname: TrimtabFlapping
        eval_time: 41m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, autoscaler: web}
            exp_annotations:
              summary: A workload keeps growing and shrinking.
              description: shop/web has changed direction 10 times in an hour.
              runbook_url: docs/runbooks.md#trimtabflapping
      - {alertname: TrimtabFlapping, eval_time: 65m, exp_alerts: []}

  - name: a long climb and a long descent are not flapping
    interval: 1m
    input_series:
      - series: trimtab_autoscaler_current_replicas{namespace="shop", autoscaler="web", pod="a"}
        values: 2+2x25 50-2x24
    alert_rule_test:
      - {alertname: TrimtabFlapping, eval_time: 50m, exp_alerts: []}

  - name: an Autoscaler that only observes raises nothing
    interval: 1m
    input_series:
      - series: trimtab_autoscaler_info{namespace="shop", autoscaler="web", mode="Observe", pod="a"}
        values: 1x20
      - series: trimtab_autoscaler_limited{namespace="shop", autoscaler="web", limit="max_replicas", pod="a"}
        values: 1x20
      - series: trimtab_autoscaler_source_failing{namespace="shop", autoscaler="web", source="queue", pod="a"}
        values: 1x20
      - series: trimtab_autoscaler_current_replicas{namespace="shop", autoscaler="web", pod="a"}
        values: 4 8 4 8 4 8 4 8 4 8 4 8 4 8 4 8 4 8 4 8 4
      - series: trimtab_autoscaler_info{namespace="shop", autoscaler="orphan", mode="Observe", pod="a"}
        values: 1x20
      - series: trimtab_autoscaler_limited{namespace="shop", autoscaler="orphan", limit="failure", pod="a"}
        values: 1x20
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: an Autoscaler and a group stay paused through an outage, and are resumed
    interval: 1m
    input_series:
      - series: trimtab_autoscaler_paused{namespace="shop", autoscaler="web", pod="a"}
        values: 1x300 stale
      - series: trimtab_autoscaler_paused{namespace="shop", autoscaler="web", pod="b"}
        values: _x310 1x414 0x5
      - series: trimtab_node_group_paused{namespace="trimtab", node_group="spot", pod="a"}
        values: 1x300 stale
      - series: trimtab_node_group_paused{namespace="trimtab", node_group="spot", pod="b"}
        values: _x310 1x414 0x5
      - series: trimtab_autoscaler_paused{namespace="shop", autoscaler="brief", pod="b"}
        values: 0x600 1x130
    alert_rule_test:
      - {alertname: TrimtabPausedForLong, eval_time: 11h59m, exp_alerts: []}
      - alertname: TrimtabPausedForLong
        eval_time: 12h
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, autoscaler: web}
            exp_annotations:
              summary: A pause may have been forgotten.
              description: shop/web has been paused for 12 hours.
              runbook_url: docs/runbooks.md#trimtabpausedforlong
          - exp_labels: {severity: info, node_group: spot}
            exp_annotations:
              summary: A pause may have been forgotten.
              description: The node group spot has been paused for 12 hours.
              runbook_url: docs/runbooks.md#trimtabpausedforlong
      - {alertname: TrimtabPausedForLong, eval_time: 12h5m, exp_alerts: []}

  - name: pods wait through a failed launch and a change of leader, and are counted once
    interval: 1m
    input_series:
      - series: trimtab_pending_pods{outcome="awaiting_node", pod="a"}
        values: 3x14 0x2 stale
      - series: trimtab_pending_pods{outcome="no_group", pod="a"}
        values: 0x14 3x2 stale
      - series: trimtab_pending_pods{outcome="no_group", pod="b"}
        values: _x20 3x4 0x5
    alert_rule_test:
      - {alertname: TrimtabPodsPending, eval_time: 19m, exp_alerts: []}
      - alertname: TrimtabPodsPending
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Pods are waiting for a node.
              description: There have been pods with no node for 20 minutes, and there are 3 now.
              runbook_url: docs/runbooks.md#trimtabpodspending
      - {alertname: TrimtabPodsPending, eval_time: 25m, exp_alerts: []}

  - name: pods that get their node in time, or are meant to bring none, raise nothing
    interval: 1m
    input_series:
      - series: trimtab_pending_pods{outcome="awaiting_node", pod="a"}
        values: 3x14 0x1 5x10
      - series: trimtab_pending_pods{outcome="other", pod="a"}
        values: 2x30
    alert_rule_test:
      - {alertname: TrimtabPodsPending, eval_time: 25m, exp_alerts: []}

  - name: a group fails twice, under two leaders, and another only once
    interval: 1m
    input_series:
      - series: trimtab_node_group_backed_off{node_group="spot", pod="a"}
        values: 1x4 0 1x2 stale
      - series: trimtab_node_group_backed_off{node_group="spot", pod="b"}
        values: _x11 1x4 0x10
      - series: trimtab_node_group_backed_off{node_group="general", pod="a"}
        values: 1x5 0x20
    alert_rule_test:
      - {alertname: TrimtabNodeGroupBackedOff, eval_time: 14m, exp_alerts: []}
      - alertname: TrimtabNodeGroupBackedOff
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, node_group: spot}
            exp_annotations:
              summary: A node group keeps failing to get machines.
              description: The node group spot has been backed off, or retrying, for 15 minutes.
              runbook_url: docs/runbooks.md#trimtabnodegroupbackedoff
      - {alertname: TrimtabNodeGroupBackedOff, eval_time: 21m, exp_alerts: []}

  - name: the replicas of one role run and none leads
    interval: 1m
    input_series:
      - {series: 'trimtab_leader{role="replicas", pod="a"}', values: 1x4 0x10}
      - {series: 'trimtab_leader{role="replicas", pod="b"}', values: 0x9 1x5}
      - {series: 'trimtab_leader{role="nodes", pod="c"}', values: 1x15}
    alert_rule_test:
      - {alertname: TrimtabNoLeader, eval_time: 7m, exp_alerts: []}
      - alertname: TrimtabNoLeader
        eval_time: 8m
        exp_alerts: &no-leader
          - exp_labels: {severity: critical, role: replicas}
            exp_annotations:
              summary: One of trimtab's loops has stopped.
              description: No replica has led the replicas role for 3 minutes, so nothing that it scales is changing.
              runbook_url: docs/runbooks.md#trimtabnoleader
      - {alertname: TrimtabNoLeader, eval_time: 10m, exp_alerts: []}

  - name: every replica is gone, and the nodes role was never on
    interval: 1m
    input_series:
      - {series: 'trimtab_leader{role="replicas", pod="a"}', values: 1x4 stale}
      - {series: 'trimtab_leader{role="replicas", pod="b"}', values: 0x4 stale}
    alert_rule_test:
      - {alertname: TrimtabNoLeader, eval_time: 8m, exp_alerts: *no-leader}
      - {alertname: TrimtabNoLeader, eval_time: 6h, exp_alerts: *no-leader}
      - {alertname: TrimtabNoLeader, eval_time: 6h5m, exp_alerts: []}

  - name: a change of leader is not the lack of one
    interval: 1m
    input_series:
      - {series: 'trimtab_leader{role="replicas", pod="a"}', values: 1x4 stale}
      - {series: 'trimtab_leader{role="replicas", pod="b"}', values: 0x6 1x10}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[15m])', eval_time: 15m, exp_samples: []}

  - name: the adapter alone needs no leader
    interval: 1m
    input_series:
      - {series: 'trimtab_build_info{pod="a"}', values: 1x20}
      - {series: 'trimtab_config_last_reload_successful{config="rules", pod="a"}', values: 1x20}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: a file is refused by one replica and then by another, and is mended
    interval: 1m
    input_series:
      - {series: 'trimtab_config_last_reload_successful{config="rules", pod="a"}', values: 0x7 stale}
      - {series: 'trimtab_config_last_reload_successful{config="rules", pod="b"}', values: 1x1 0x10 1x5}
      - {series: 'trimtab_config_last_reload_successful{config="certificate", pod="b"}', values: 1x20}
    alert_rule_test:
      - {alertname: TrimtabReloadFailed, eval_time: 9m, exp_alerts: []}
      - alertname: TrimtabReloadFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, config: rules}
            exp_annotations:
              summary: trimtab has refused a changed file.
              description: The new rules could not be loaded. The last good version is in use until the pod restarts.
              runbook_url: docs/runbooks.md#trimtabreloadfailed
      - {alertname: TrimtabReloadFailed, eval_time: 13m, exp_alerts: []}

  - name: a certificate enters its last week, outlives a pod, and is renewed
    interval: 1m
    input_series:  # 7 days and 5 minutes, and then 90 days
      - {series: 'trimtab_serving_certificate_expiry_timestamp_seconds{pod="a"}', values: 605100x10 stale}
      - {series: 'trimtab_serving_certificate_expiry_timestamp_seconds{pod="b"}', values: 605100x24 7776000x5}
    alert_rule_test:
      - {alertname: TrimtabCertificateExpiring, eval_time: 20m, exp_alerts: []}
      - alertname: TrimtabCertificateExpiring
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The metrics APIs' certificate has not been renewed.
              description: The serving certificate has 6d 23h 44m 0s left. After that, HPAs get no metrics from trimtab.
              runbook_url: docs/runbooks.md#trimtabcertificateexpiring
      - {alertname: TrimtabCertificateExpiring, eval_time: 25m, exp_alerts: []}

  - name: a Sizer is stuck in two ways under two leaders, beside one that only waits for history
    interval: 1m
    input_series:
      - {series: 'trimtab_sizer_state{namespace="shop", sizer="web", state="Halted", pod="a"}', values: 1x30 stale}
      - {series: 'trimtab_sizer_state{namespace="shop", sizer="web", state="Held", pod="b"}', values: _x32 1x30 stale}
      - {series: 'trimtab_sizer_state{namespace="shop", sizer="new", state="NotEnoughData", pod="b"}', values: 1x70}
    alert_rule_test:
      - {alertname: TrimtabSizerStuck, eval_time: 59m, exp_alerts: []}
      - alertname: TrimtabSizerStuck
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, sizer: web}
            exp_annotations:
              summary: A Sizer cannot bring its pods to the right size.
              description: The Sizer shop/web has been unable to recommend, or to resize, for an hour.
              runbook_url: docs/runbooks.md#trimtabsizerstuck
      - {alertname: TrimtabSizerStuck, eval_time: 67m, exp_alerts: []}

  - name: the webhook misses one Sizer's pods and is mended, beside a Sizer that only recommends
    interval: 1m
    input_series:
      - {series: 'trimtab_sizer_condition{namespace="shop", sizer="web", condition="Admitting"}', values: 0x17 1x5}
      - {series: 'trimtab_sizer_condition{namespace="shop", sizer="db", condition="Applying"}', values: 0x23}
    alert_rule_test:
      - {alertname: TrimtabNewPodsNotSized, eval_time: 14m, exp_alerts: []}
      - alertname: TrimtabNewPodsNotSized
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, sizer: web}
            exp_annotations:
              summary: New pods get their template's requests.
              description: The admission webhook has not been sizing the pods of the Sizer shop/web for 15 minutes.
              runbook_url: docs/runbooks.md#trimtabnewpodsnotsized
      - {alertname: TrimtabNewPodsNotSized, eval_time: 19m, exp_alerts: []}

  - name: a Sizer's pause is forgotten
    interval: 10m
    input_series:
      - {series: 'trimtab_sizer_paused{namespace="shop", sizer="web"}', values: 1x73}
    alert_rule_test:
      - alertname: TrimtabPausedForLong
        eval_time: 12h
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, sizer: web}
            exp_annotations:
              summary: A pause may have been forgotten.
              description: The Sizer shop/web has been paused for 12 hours.
              runbook_url: docs/runbooks.md#trimtabpausedforlong
