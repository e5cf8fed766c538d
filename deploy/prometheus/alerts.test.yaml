# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]

tests:
  - name: a restart is no outage
    interval: 1m
    input_series:
      - {series: 'up{job="tierlog", instance="a"}', values: 1 0 1 0x5}
      - {series: 'up{job="other", instance="b"}', values: 0x8}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 4m}
    alert_rule_test:
      - alertname: TierlogDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: tierlog, instance: a}
            exp_annotations:
              summary: a cannot be scraped. Read its log, and start it if it has stopped.

  - name: a target that vanishes is missed
    interval: 1m
    input_series:
      - {series: 'up{job="tierlog"}', values: 1 1 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m}
      - expr: *firing
        eval_time: 7m
        exp_samples: [{labels: '{alertname="TierlogMissing"}', value: 1}]

  - name: only new refusals and losses count
    interval: 1m
    input_series:
      - &up {series: 'up{job="tierlog"}', values: 1x200}
      - {series: tierlog_disk_refusals_total, values: 7x9 8x30}
      - {series: tierlog_group_lost_records_total, values: 5x9 0x9 3x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - expr: *firing
        eval_time: 11m
        exp_samples: [{labels: '{alertname="TierlogRefusingWrites"}', value: 1}]
      - expr: *firing
        eval_time: 21m
        exp_samples: [{labels: '{alertname="TierlogGroupLostRecords"}', value: 1}]
      - {expr: *firing, eval_time: 40m}

  - name: a short outage of the bucket passes, and a long one does not
    interval: 1m
    input_series:
      - *up
      - {series: tierlog_tier_overdue_seconds, values: 0+60x8 0+60x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 8m}
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="TierlogUploadsOverdue"}', value: 1}]

  - name: only the group that retention is about to overtake is named
    interval: 1m
    input_series:
      - {series: 'tierlog_group_loss_in_seconds{group="slow"}', values: 3600-60x20}
      - {series: 'tierlog_group_loss_in_seconds{group="safe"}', values: +Inf +Inf +Inf +Inf}
    alert_rule_test:
      - alertname: TierlogGroupAboutToLoseRecords
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, group: slow}
            exp_annotations:
              summary: >-
                Retention overtakes slow in 54m 0s. Raise its topics' retention now, then run
                `tierlog group describe slow`.

  - name: a group is reported once, with a label or without
    interval: 1m
    input_series:
      - *up
      - {series: 'tierlog_group_over_threshold{group="slow"}', values: 1x30}
      - {series: tierlog_groups_over_threshold, values: 1x14 2x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 14m
        exp_samples: [{labels: '{alertname="TierlogGroupBehind"}', value: 1}]
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TierlogGroupBehind"}', value: 1}
          - {labels: '{alertname="TierlogUnlabelledGroupsBehind"}', value: 1}

  - name: a new ledger is not a stale one
    interval: 1m
    input_series:
      - *up
      - {series: 'tierlog_ledger_complete_through_seconds{instance="new"}', values: 0x200}
      - {series: 'tierlog_ledger_complete_through_seconds{instance="old"}', values: 3600x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 3h}
      - expr: *firing
        eval_time: 3h15m
        exp_samples: [{labels: '{alertname="TierlogLedgerStale"}', value: 1}]

  - name: offline partitions and a paused clock are reported within two minutes
    interval: 1m
    input_series:
      - *up
      - {series: tierlog_offline_partitions, values: 0x4 2x5}
      - {series: tierlog_clock_paused, values: 0x4 1x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="TierlogPartitionsOffline"}', value: 1}
          - {labels: '{alertname="TierlogClockPaused"}', value: 1}

  - name: a broker that restarts passes, and one that stays down is reported once
    interval: 1m
    input_series:
      - *up
      - {series: 'tierlog_brokers_down{instance="a", pod="a"}', values: &away 0 1 1 0 0 1x20}
      - {series: 'tierlog_brokers_down{instance="b", pod="b"}', values: *away}
      - {series: 'tierlog_under_replicated_partitions{instance="a", pod="a"}', values: *away}
      - {series: 'tierlog_under_replicated_partitions{instance="b", pod="b"}', values: *away}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="TierlogBrokersDown"}', value: 1}
          - {labels: '{alertname="TierlogPartitionsUnderReplicated"}', value: 1}

  - name: an election passes, and partitions that stay unusable are reported for each cluster
    interval: 1m
    input_series:
      - *up
      - {series: 'tierlog_leaderless_partitions{namespace="x", instance="a"}', values: &stuck 0 4 0 4x5}
      - {series: 'tierlog_leaderless_partitions{namespace="x", instance="b"}', values: *stuck}
      - {series: 'tierlog_leaderless_partitions{namespace="y", instance="c"}', values: *stuck}
      - {series: 'tierlog_under_min_isr_partitions{namespace="x", instance="a"}', values: *stuck}
      - {series: 'tierlog_under_min_isr_partitions{namespace="x", instance="b"}', values: *stuck}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m}
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="TierlogPartitionsLeaderless"}', value: 2}
          - {labels: '{alertname="TierlogPartitionsUnderMinIsr"}', value: 1}

  - name: a controller that is cut off from etcd does not count
    interval: 1m
    input_series:
      - *up
      - {series: 'tierlog_controller{instance="a"}', values: 1x10}
      - {series: 'tierlog_controller{instance="b"}', values: 0x10}
      - {series: 'tierlog_etcd_connected{instance="a"}', values: 1x4 0x5}
      - {series: 'tierlog_etcd_connected{instance="b"}', values: 1x10}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="TierlogEtcdAway"}', value: 1}
          - {labels: '{alertname="TierlogNoController"}', value: 1}

  - name: a group stays behind when it moves to another broker
    interval: 1m
    input_series:
      - *up
      - {series: 'tierlog_group_over_threshold{group="slow", instance="a"}', values: 1x5 stale}
      - {series: 'tierlog_group_over_threshold{group="slow", instance="b"}', values: _x6 1x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 11m
        exp_samples: [{labels: '{alertname="TierlogGroupBehind"}', value: 1}]

  - name: letters that are due for a moment pass, and those that stay due do not
    interval: 1m
    input_series:
      - *up
      - {series: 'tierlog_queue_dead_letters_due{group="mail", instance="a"}', values: 0 2 2 0 3x2 stale}
      - {series: 'tierlog_queue_dead_letters_due{group="mail", instance="b"}', values: _x7 3x5}
    promql_expr_test:
      - {expr: *firing, eval_time: 8m}
    alert_rule_test:
      - alertname: TierlogQueueDeadLettersStuck
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, group: mail}
            exp_annotations:
              summary: >-
                3 dead letters of mail cannot be written, and enough of them stop a partition. Run
                `tierlog queue describe mail` to see why.

  - name: a queue's old losses are not new when it moves, or when their count falls
    interval: 1m
    input_series:
      - *up
      - {series: 'tierlog_queue_dropped_records{group="mail", instance="a"}', values: &before 7x4 stale}
      - {series: 'tierlog_queue_dropped_records{group="mail", instance="b"}', values: &after _x5 7x4 2x9}
      - {series: 'tierlog_queue_missed_records{group="mail", instance="a"}', values: *before}
      - {series: 'tierlog_queue_missed_records{group="mail", instance="b"}', values: *after}
    promql_expr_test:
      - {expr: *firing, eval_time: 6m}
      - {expr: *firing, eval_time: 11m}

  - name: a queue's new losses are reported for 15 minutes, also if they come with a move
    interval: 1m
    input_series:
      - *up
      - {series: 'tierlog_queue_dropped_records{group="mail", instance="a"}', values: 0x4 4x20}
      - {series: 'tierlog_queue_missed_records{group="mail", instance="a"}', values: 7x4 stale}
      - {series: 'tierlog_queue_missed_records{group="mail", instance="b"}', values: _x5 9x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - expr: *firing
        eval_time: 5m
        exp_samples: &losses
          - {labels: '{alertname="TierlogQueueDroppedRecords"}', value: 1}
          - {labels: '{alertname="TierlogQueueMissedRecords"}', value: 1}
      - {expr: *firing, eval_time: 18m, exp_samples: *losses}
      - {expr: *firing, eval_time: 20m}

  - name: dead letters warn while they grow, and remind until they are redriven
    interval: 1m
    input_series:
      - *up
      - {series: 'tierlog_queue_dead_letters{group="mail"}', values: 0x4 3x69 0x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="TierlogQueueDeadLettersGrowing"}', value: 1}]
      - {expr: *firing, eval_time: 1h}
      - expr: *firing
        eval_time: 1h5m
        exp_samples: [{labels: '{alertname="TierlogQueueHasDeadLetters"}', value: 1}]
      - {expr: *firing, eval_time: 1h15m}
