# Alerts about Nodewake itself. Faults, incidents, sensors, failed models and missed readings reach
# Alertmanager straight from the job.
# The names of the scrape jobs must begin with "nodewake".
groups:
  - name: nodewake-job
    rules:
      - alert: NodewakeDown
        expr: up{job=~"nodewake.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Nodewake at {{ $labels.instance }} does not answer.
          action: Read its log and restart it. If it is running, check Prometheus's address and token for it.

      - alert: NodewakeMissing
        expr: absent(up{job=~"nodewake.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus knows of no Nodewake.
          action: Check that it is deployed, and that the name of its scrape job begins with "nodewake".

      - alert: NodewakeRestarting
        expr: changes(process_start_time_seconds{job=~"nodewake.*"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: Nodewake at {{ $labels.instance }} has restarted {{ $value }} times in half an hour.
          action: The last lines of each run's log say why it stopped. If they do not, it may be short of memory.

      - alert: NodewakeNotReady
        expr: nodewake_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Nodewake at {{ $labels.instance }} is not ready.
          action: Its /readyz gives the reason, such as a broker that does not answer or readings that are rejected.

      # An idle job saves once a minute.
      - alert: NodewakeCheckpointOld
        expr: nodewake_checkpoint_age_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: Nodewake at {{ $labels.instance }} has saved no checkpoint for {{ $value | humanizeDuration }}.
          action: Check the disk of its state folder, and the brokers that it writes to.

  - name: nodewake-readings
    rules:
      # Three ticks may go missing, and a fast feed gets a minute for a hiccup.
      - record: network:nodewake_allowed_age:seconds
        expr: 3 * nodewake_tick_seconds + nodewake_lateness_seconds + 60

      - alert: NodewakeDataStale
        expr: nodewake_watermark_age_seconds > network:nodewake_allowed_age:seconds
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The latest data of {{ $labels.network }} is {{ $value | humanizeDuration }} old.
          action: If there is consumer lag, the job is behind. If not, check the feed, its clock and the rejects.

      - alert: NodewakeNoData
        expr: |
          nodewake_snapshots_total
          unless nodewake_watermark_age_seconds
          unless network:nodewake_allowed_age:seconds
            > ignoring (network) group_left () (time() - process_start_time_seconds)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.network }} has never had a snapshot."
          action: Check its topic in the job file, that something writes to it, and the rejects.

      - alert: NodewakeLagGrowing
        expr: |
          min_over_time(nodewake_consumer_lag_messages[5m]) > 1000
          and deriv(nodewake_consumer_lag_messages[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Nodewake is falling behind {{ $labels.source }}.
          action: See which stage is busiest. Split the networks among more jobs, or send Arrow and not JSON.

      - record: network:nodewake_rejects:increase15m
        expr: sum without (code) (increase(nodewake_rejects_total[15m]))

      # Rejects that belong to no network are held against the readings of the whole job.
      - alert: NodewakeManyRejects
        expr: |
          network:nodewake_rejects:increase15m >= 10
          and network:nodewake_rejects:increase15m > 0.05 * (
            increase(nodewake_readings_total[15m]) or sum without (network) (increase(nodewake_readings_total[15m]))
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Many readings of {{ or $labels.network "a shared topic" }} are rejected.
          action: Each reject gives its reason. If they are late, raise lateness_s.

  - name: nodewake-output
    rules:
      - alert: NodewakeAlertsSlow
        expr: histogram_quantile(0.9, rate(nodewake_alert_latency_seconds_bucket[15m])) > 2.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of {{ $labels.kind }} alerts take more than 2.5 s in the job.
          action: See which stage is slow. Keep feeders and large forecasters in different jobs.

      - alert: NodewakeReceiverStuck
        expr: nodewake_outbox_age_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: An alert has waited {{ $value | humanizeDuration }} for {{ $labels.receiver }}.
          action: Watch the dashboard until the receiver is back. Alerts are kept for it, and the log says why.

      - alert: NodewakeReceiverFailing
        expr: increase(nodewake_outbox_failures_total[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Sending to {{ $labels.receiver }} keeps failing.
          action: The job's log has the receiver's answer. Alerts are retried, so they arrive late.

      - alert: NodewakeFaultUnacknowledged
        expr: nodewake_unacknowledged_alerts{kind="fault"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nobody has acknowledged a fault on {{ $labels.network }}.
          action: Acknowledge it in the dashboard, and find out whether it reached whoever is on call.

      # One tick ahead the two are often level, hence the margin. A channel that never moves cannot be bettered.
      - alert: NodewakeForecastPoor
        expr: |
          nodewake_forecast_mean_absolute_error{forecast="model"}
          > ignoring (forecast) 1.1 * (nodewake_forecast_mean_absolute_error{forecast="last_value"} > 0)
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: >-
            On {{ $labels.network }}, the forecast of {{ $labels.channel }} at horizon {{ $labels.horizon }}
            is worse than the last value.
          action: Train on recent readings, and compare the two models with nodewake backtest.
