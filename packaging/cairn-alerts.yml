# Prometheus's alerting rules for cairn. They expect the scrape job to be named "cairn".
# docs/monitoring.md says what to do about each.
groups:
  - name: cairn
    rules:
      - alert: CairnDown
        expr: up{job="cairn"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}

      - alert: CairnRefusesWrites
        expr: cairn_disk_state{state=~"full|lost"} == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses writes: its disk is {{ $labels.state }}."}

      - alert: CairnCommitsStalled
        expr: cairn_uncommitted_age_seconds > 5
        labels: {severity: critical}
        annotations: {summary: "A write on {{ $labels.instance }} has waited over 5 s to be committed."}

      - alert: CairnDiskLow
        expr: sum without (state) (cairn_disk_state{state=~"low|waiting"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The disk of {{ $labels.instance }} is nearly too full for a checkpoint."}

      - alert: CairnSyncsSlow
        expr: histogram_quantile(0.99, rate(cairn_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One sync in 100 on {{ $labels.instance }} takes over 250 ms."}

      - alert: CairnCheckpointsFailing
        expr: cairn_checkpoint_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot write a checkpoint."}

      # With the log on, an old checkpoint puts nothing at risk.
      - alert: CairnChangesUnsaved
        expr: >-
          cairn_checkpoint_age_seconds > 2 * 3600
          and cairn_checkpoint_unsaved_changes > 0 and cairn_log_enabled == 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has no log, and no checkpoint for hours."}

      # A history that reaches back to the first write is not short, however young it is.
      - alert: CairnHistoryShort
        expr: >-
          cairn_history_reach_seconds < cairn_history_keep_seconds / 2
          and cairn_uptime_seconds > cairn_history_keep_seconds
          and cairn_history_oldest_lsn > 0 and cairn_history_oldest_lsn < cairn_lsn
          and cairn_log_enabled == 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} can undo less than half of history-keep."}

      - alert: CairnReplicaLagging
        expr: cairn_replica_lag_seconds > 30
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.replica }} is over 30 s behind {{ $labels.instance }}."}

      - alert: CairnReplicaCutOff
        expr: cairn_primary_link_up == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is not following its primary."}

      - alert: CairnMemoryNearlyFull
        expr: >-
          cairn_data_bytes > 0.9 * (cairn_data_limit_bytes > 0) and cairn_eviction_enabled == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is near maxmemory, and will then refuse writes."}

      - alert: CairnRejectsConnections
        expr: increase(cairn_rejected_connections_total[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has turned clients away."}
