# What every broker reports alike, or what moves between brokers, is taken `without (instance, pod)`.
# That gives one alert for each cluster, which goes on when another broker takes over.
groups:
  - name: tierlog-broker
    rules:
      - alert: TierlogDown
        expr: up{job="tierlog"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} cannot be scraped. Read its log, and start it if it has stopped.

      # Kubernetes drops the target of a pod that is gone, and `up` with it.
      - alert: TierlogMissing
        expr: absent(up{job="tierlog"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no broker. Check that one runs, and that its job is `tierlog`.

      - alert: TierlogPartitionsOffline
        expr: tierlog_offline_partitions > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} partitions are offline on {{ $labels.instance }}. Its log names the file:
            restart after a failed write, and after damage put the file back or delete the topic.

      - alert: TierlogRefusingWrites
        expr: increase(tierlog_disk_refusals_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} refuses writes for lack of disk. Run `tierlog tier status` to see
            what cannot leave it, or raise disk.budget.bytes.

      - alert: TierlogStorageErrors
        expr: increase(tierlog_storage_errors_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Appends or reads are failing on {{ $labels.instance }}. Read its log for the cause.

      - alert: TierlogUploadsOverdue
        expr: tierlog_tier_overdue_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            An upload from {{ $labels.instance }} is {{ $value | humanizeDuration }} late, so only
            disks have those records. Run `tierlog tier status`, and check the bucket and its credentials.

      - alert: TierlogCoordinatorNotLoaded
        expr: tierlog_group_partitions_unloaded + tierlog_transaction_partitions_unloaded > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.instance }} cannot serve some groups or transactions. Read its log for what
            did not load.

      # Above the default transaction.max.timeout.ms, of 15 minutes.
      - alert: TierlogTransactionStuck
        expr: tierlog_transaction_oldest_seconds > 20 * 60
        labels: {severity: warning}
        annotations:
          summary: >-
            A transaction cannot end, and holds up consumers and uploads. Read the log for the
            partition that refuses its marker.

      - alert: TierlogLoginsRefused
        expr: rate(tierlog_refused_logins_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Logins keep failing. Run `tierlog audit` to see whose, and from where.

  - name: tierlog-cluster
    rules:
      - alert: TierlogBrokersDown
        expr: max without (instance, pod) (tierlog_brokers_down) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} brokers are down. Run `tierlog cluster` to see which, and start them, or
            drain and remove them.

      - alert: TierlogPartitionsLeaderless
        expr: max without (instance, pod) (tierlog_leaderless_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} partitions cannot be read or written. Run `tierlog cluster`, and start the
            brokers that are down.

      - alert: TierlogPartitionsUnderMinIsr
        expr: max without (instance, pod) (tierlog_under_min_isr_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} partitions refuse acks=all, with too few replicas in sync. Run
            `tierlog cluster`, and stop no further broker.

      # Longer than a rolling restart of a few brokers.
      - alert: TierlogPartitionsUnderReplicated
        expr: max without (instance, pod) (tierlog_under_replicated_partitions) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} partitions lack an in-sync replica. Run `tierlog cluster`, and look for a
            broker that is down, slow or out of disk.

      - alert: TierlogEtcdAway
        expr: tierlog_etcd_connected == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            etcd does not answer {{ $labels.instance }}, so leaders cannot change and uploads wait.
            Check etcd, and the way to it.

      # A broker that is cut off from etcd may believe that it is still the controller.
      - alert: TierlogNoController
        expr: max without (instance, pod) (tierlog_controller and tierlog_etcd_connected == 1) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            No scraped broker is the controller, which replaces leaders that fail. Run
            `tierlog cluster`, and check that etcd takes writes.

  - name: tierlog-groups
    rules:
      - alert: TierlogGroupLostRecords
        expr: increase(tierlog_group_lost_records_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            Records were removed before a group read them. Run `tierlog audit` to see which, and
            raise their topic's retention.

      - alert: TierlogGroupAboutToLoseRecords
        expr: min without (instance, pod) (tierlog_group_loss_in_seconds) < 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            Retention overtakes {{ $labels.group }} in {{ $value | humanizeDuration }}. Raise its
            topics' retention now, then run `tierlog group describe {{ $labels.group }}`.

      - alert: TierlogGroupBehind
        expr: max without (instance, pod) (tierlog_group_over_threshold) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.group }} is over its limit for lag. Run
            `tierlog group describe {{ $labels.group }}` to see whether more members would help.

      - alert: TierlogUnlabelledGroupsBehind
        expr: >-
          tierlog_groups_over_threshold > sum without (group) (tierlog_group_over_threshold)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            Groups that have no label are over their limit for lag. Run `tierlog group list`, or
            raise metrics.max.names.

  # A queue's counts are gauges, which may fall, and which move with its coordinator. So a rise is
  # measured from the least that any broker reported, and not with `increase`.
  - name: tierlog-queues
    rules:
      - alert: TierlogQueueDeadLettersStuck
        expr: max without (instance, pod) (tierlog_queue_dead_letters_due) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} dead letters of {{ $labels.group }} cannot be written, and enough of them
            stop a partition. Run `tierlog queue describe {{ $labels.group }}` to see why.

      - alert: TierlogQueueMissedRecords
        expr: >-
          max without (instance, pod) (tierlog_queue_missed_records)
          - min without (instance, pod) (min_over_time(tierlog_queue_missed_records[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} records were removed before {{ $labels.group }} finished them. Raise its
            topics' retention, or add workers.

      - alert: TierlogQueueDroppedRecords
        expr: >-
          max without (instance, pod) (tierlog_queue_dropped_records)
          - min without (instance, pod) (min_over_time(tierlog_queue_dropped_records[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.group }} gave up {{ $value }} records without a dead letter. To keep the next,
            run `tierlog queue alter {{ $labels.group }} --dead-letters TOPIC`.

      - alert: TierlogQueueDeadLettersGrowing
        expr: >-
          max without (instance, pod) (tierlog_queue_dead_letters)
          - min without (instance, pod) (min_over_time(tierlog_queue_dead_letters[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.group }} has {{ $value }} new dead letters. Read them in its dead-letter
            topic, and check its workers.

      - alert: TierlogQueueHasDeadLetters
        expr: max without (instance, pod) (tierlog_queue_dead_letters) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.group }} has {{ $value }} dead letters. Before they expire, run
            `tierlog queue redrive {{ $labels.group }}`, with `--discard` if they are not wanted.

  - name: tierlog-billing
    rules:
      - alert: TierlogClockPaused
        expr: tierlog_clock_paused == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            The clock of {{ $labels.instance }} jumped, so metering and retention are paused. Correct
            it, or run `tierlog clock confirm`.

      # It is 0 on brokers that do not keep the books, and until the first period ends. A period is
      # at most an hour.
      - alert: TierlogLedgerStale
        expr: >-
          time() - max without (instance, pod) (tierlog_ledger_complete_through_seconds > 0) > 2 * 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The ledger in the bucket is {{ $value | humanizeDuration }} old. Run
            `tierlog usage status`, and check the bucket.

      - alert: TierlogWebhookFailing
        expr: increase(tierlog_webhook_failures_total[15m]) > 0 and tierlog_webhook_pending_rows > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Usage is not reaching the webhook. Run `tierlog usage status` for the error.

      - alert: TierlogAccountOverBudget
        expr: max without (instance, pod) (tierlog_account_over_budget) == 1
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.account }} is heading over its budget. Run `tierlog invoice forecast`, and
            tell its owner.

      - alert: TierlogAccountAtCap
        expr: max without (instance, pod) (tierlog_accounts_at_cap) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            An account retains all that it may, so its records are refused. Shorten its retention,
            or raise the cap with `tierlog account set --max-retained`.
