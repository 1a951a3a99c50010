# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]

tests:
  - name: One missed scrape is not an outage, nor is another program
    interval: 1m
    input_series:
      - {series: 'up{job="nodewake", instance="a"}', values: 1 0 1 0x9}
      - {series: 'up{job="node", instance="b"}', values: 0x12}
    alert_rule_test:
      - {alertname: NodewakeDown, eval_time: 1m, exp_alerts: []}
      - alertname: NodewakeDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: nodewake, instance: a}
            exp_annotations:
              summary: Nodewake at a does not answer.
              action: Read its log and restart it. If it is running, check Prometheus's address and token for it.

  - name: A target that vanishes is missed
    interval: 1m
    input_series:
      - {series: 'up{job="nodewake", instance="a"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: NodewakeMissing, eval_time: 9m, exp_alerts: []}
      - alertname: NodewakeMissing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus knows of no Nodewake.
              action: Check that it is deployed, and that the name of its scrape job begins with "nodewake".

  - name: One restart is usual, and three are not
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="nodewake", instance="a"}', values: 0x4 300x4 600x4 900x4}
    alert_rule_test:
      - {alertname: NodewakeRestarting, eval_time: 9m, exp_alerts: []}
      - alertname: NodewakeRestarting
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: nodewake, instance: a}
            exp_annotations:
              summary: Nodewake at a has restarted 3 times in half an hour.
              action: The last lines of each run's log say why it stopped. If they do not, it may be short of memory.

  - name: A job may take some minutes to start
    interval: 1m
    input_series:
      - {series: 'nodewake_ready{instance="a"}', values: 0x3 1x5 0x9}
    alert_rule_test:
      - {alertname: NodewakeNotReady, eval_time: 3m, exp_alerts: []}
      - {alertname: NodewakeNotReady, eval_time: 9m, exp_alerts: []}
      - alertname: NodewakeNotReady
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: Nodewake at a is not ready.
              action: Its /readyz gives the reason, such as a broker that does not answer or readings that are rejected.

  - name: Checkpoints stop, beside a process that saves none
    interval: 1m
    input_series:
      - {series: 'nodewake_checkpoint_age_seconds{instance="a"}', values: 60x9 120+60x20}
      - {series: 'nodewake_checkpoint_age_seconds{instance="b"}', values: NaN}
    alert_rule_test:
      - {alertname: NodewakeCheckpointOld, eval_time: 1m, exp_alerts: []}
      - {alertname: NodewakeCheckpointOld, eval_time: 9m, exp_alerts: []}
      - alertname: NodewakeCheckpointOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: Nodewake at a has saved no checkpoint for 12m 0s.
              action: Check the disk of its state folder, and the brokers that it writes to.

  - name: Age is judged by the tick
    interval: 1m
    input_series:
      - {series: 'nodewake_tick_seconds{network="feeder"}', values: 0.033x300}
      - {series: 'nodewake_lateness_seconds{network="feeder"}', values: 0.1x300}
      - {series: 'nodewake_watermark_age_seconds{network="feeder"}', values: 0.1x9 60+60x9}
      - {series: 'nodewake_tick_seconds{network="meters"}', values: 3600x300}
      - {series: 'nodewake_lateness_seconds{network="meters"}', values: 1800x300}
      - {series: 'nodewake_watermark_age_seconds{network="meters"}', values: 5400+60x300}
    alert_rule_test:
      - {alertname: NodewakeDataStale, eval_time: 10m, exp_alerts: []}
      - alertname: NodewakeDataStale
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, network: feeder}
            exp_annotations:
              summary: The latest data of feeder is 3m 0s old.
              action: If there is consumer lag, the job is behind. If not, check the feed, its clock and the rejects.

  - name: A slow network goes stale too
    interval: 1m
    input_series:
      - {series: 'nodewake_tick_seconds{network="meters"}', values: 3600x300}
      - {series: 'nodewake_lateness_seconds{network="meters"}', values: 1800x300}
      - {series: 'nodewake_watermark_age_seconds{network="meters"}', values: 0+60x300}
    alert_rule_test:
      - {alertname: NodewakeDataStale, eval_time: 3h, exp_alerts: []}
      - alertname: NodewakeDataStale
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: critical, network: meters}
            exp_annotations:
              summary: The latest data of meters is 4h 0m 0s old.
              action: If there is consumer lag, the job is behind. If not, check the feed, its clock and the rejects.

  - name: A network with no tick yet has ten minutes, and one restored from a checkpoint has had a snapshot
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds', values: 0x300}
      - {series: 'nodewake_snapshots_total{network="new"}', values: 0x20}
      - {series: 'nodewake_snapshots_total{network="restored"}', values: 0x20}
      - {series: 'nodewake_watermark_age_seconds{network="restored"}', values: 5x20}
    alert_rule_test:
      - {alertname: NodewakeNoData, eval_time: 9m, exp_alerts: []}
      - alertname: NodewakeNoData
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, network: new}
            exp_annotations:
              summary: new has never had a snapshot.
              action: Check its topic in the job file, that something writes to it, and the rejects.

  - name: A slow network has longer for its first snapshot
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds', values: 0x300}
      - {series: 'nodewake_snapshots_total{network="meters"}', values: 0x300}
      - {series: 'nodewake_tick_seconds{network="meters"}', values: 3600x300}
      - {series: 'nodewake_lateness_seconds{network="meters"}', values: 1800x300}
    alert_rule_test:
      - {alertname: NodewakeNoData, eval_time: 3h, exp_alerts: []}
      - alertname: NodewakeNoData
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: critical, network: meters}
            exp_annotations:
              summary: meters has never had a snapshot.
              action: Check its topic in the job file, that something writes to it, and the rejects.

  - name: Neither a small lag nor a backlog that shrinks is falling behind
    interval: 1m
    input_series:
      - {series: 'nodewake_consumer_lag_messages{source="growing"}', values: 0+500x30}
      - {series: 'nodewake_consumer_lag_messages{source="small"}', values: 0+10x30}
      - {series: 'nodewake_consumer_lag_messages{source="shrinking"}', values: 900000-9000x30}
    alert_rule_test:
      - {alertname: NodewakeLagGrowing, eval_time: 10m, exp_alerts: []}
      - alertname: NodewakeLagGrowing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, source: growing}
            exp_annotations:
              summary: Nodewake is falling behind growing.
              action: See which stage is busiest. Split the networks among more jobs, or send Arrow and not JSON.

  - name: Rejects count when they are many, and a large share
    interval: 1m
    input_series:
      - {series: 'nodewake_readings_total{network="broken"}', values: 0x30}
      - {series: 'nodewake_rejects_total{network="broken", code="late"}', values: 0x10 100+100x19}
      - {series: 'nodewake_readings_total{network="busy"}', values: 0+9000x30}
      - {series: 'nodewake_rejects_total{network="busy", code="late"}', values: 0+100x30}
      - {series: 'nodewake_readings_total{network="stray"}', values: 0x30}
      - {series: 'nodewake_rejects_total{network="stray", code="late"}', values: 0x10 3x19}
      - {series: 'nodewake_rejects_total{code="malformed"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: NodewakeManyRejects, eval_time: 10m, exp_alerts: []}
      - alertname: NodewakeManyRejects
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, network: broken}
            exp_annotations:
              summary: Many readings of broken are rejected.
              action: Each reject gives its reason. If they are late, raise lateness_s.

  - name: Rejects of no network count against the whole job
    interval: 1m
    input_series:
      - {series: 'nodewake_readings_total{network="a"}', values: 0+500x30}
      - {series: 'nodewake_rejects_total{code="malformed"}', values: 0+1x10 100+100x19}
    alert_rule_test:
      - {alertname: NodewakeManyRejects, eval_time: 10m, exp_alerts: []}
      - alertname: NodewakeManyRejects
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Many readings of a shared topic are rejected.
              action: Each reject gives its reason. If they are late, raise lateness_s.

  - name: Alerts turn slow, beside a kind that has none
    interval: 1m
    input_series:
      - {series: 'nodewake_alert_latency_seconds_bucket{kind="fault", le="2.5"}', values: 0+1x10 10x19}
      - {series: 'nodewake_alert_latency_seconds_bucket{kind="fault", le="5.0"}', values: 0+1x30}
      - {series: 'nodewake_alert_latency_seconds_bucket{kind="fault", le="+Inf"}', values: 0+1x30}
      - {series: 'nodewake_alert_latency_seconds_bucket{kind="sensor", le="2.5"}', values: 0x30}
      - {series: 'nodewake_alert_latency_seconds_bucket{kind="sensor", le="+Inf"}', values: 0x30}
    alert_rule_test:
      - {alertname: NodewakeAlertsSlow, eval_time: 10m, exp_alerts: []}
      - alertname: NodewakeAlertsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: fault}
            exp_annotations:
              summary: Over a tenth of fault alerts take more than 2.5 s in the job.
              action: See which stage is slow. Keep feeders and large forecasters in different jobs.

  - name: A short wait for a receiver is no matter
    interval: 1m
    input_series:
      - {series: 'nodewake_outbox_age_seconds{receiver="pager"}', values: 0 60 120 0+60x9}
    alert_rule_test:
      - {alertname: NodewakeReceiverStuck, eval_time: 2m, exp_alerts: []}
      - alertname: NodewakeReceiverStuck
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical, receiver: pager}
            exp_annotations:
              summary: An alert has waited 6m 0s for pager.
              action: Watch the dashboard until the receiver is back. Alerts are kept for it, and the log says why.

  - name: A receiver may fail once
    interval: 1m
    input_series:
      - {series: 'nodewake_outbox_failures_total{receiver="flaky"}', values: 0+1x40}
      - {series: 'nodewake_outbox_failures_total{receiver="once"}', values: 0 1x39}
    alert_rule_test:
      - {alertname: NodewakeReceiverFailing, eval_time: 5m, exp_alerts: []}
      - alertname: NodewakeReceiverFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, receiver: flaky}
            exp_annotations:
              summary: Sending to flaky keeps failing.
              action: The job's log has the receiver's answer. Alerts are retried, so they arrive late.

  - name: Only faults must be acknowledged
    interval: 1m
    input_series:
      - {series: 'nodewake_unacknowledged_alerts{network="feeder", kind="fault"}', values: 1x9 0x9 1x20}
      - {series: 'nodewake_unacknowledged_alerts{network="feeder", kind="sensor"}', values: 1x40}
    alert_rule_test:
      - {alertname: NodewakeFaultUnacknowledged, eval_time: 9m, exp_alerts: []}
      - {alertname: NodewakeFaultUnacknowledged, eval_time: 19m, exp_alerts: []}
      - alertname: NodewakeFaultUnacknowledged
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, network: feeder, kind: fault}
            exp_annotations:
              summary: Nobody has acknowledged a fault on feeder.
              action: Acknowledge it in the dashboard, and find out whether it reached whoever is on call.

  - name: A forecast may be level with the last value
    interval: 1m
    input_series:
      - series: nodewake_forecast_mean_absolute_error{network="a1", channel="speed", horizon="6", forecast="model"}
        values: 6x130
      - series: nodewake_forecast_mean_absolute_error{network="a1", channel="speed", horizon="6", forecast="last_value"}
        values: 5x130
      - series: nodewake_forecast_mean_absolute_error{network="a1", channel="speed", horizon="1", forecast="model"}
        values: 2.1x130
      - series: nodewake_forecast_mean_absolute_error{network="a1", channel="speed", horizon="1", forecast="last_value"}
        values: 2x130
      - series: nodewake_forecast_mean_absolute_error{network="a1", channel="lanes", horizon="6", forecast="model"}
        values: 0.01x130
      - series: nodewake_forecast_mean_absolute_error{network="a1", channel="lanes", horizon="6", forecast="last_value"}
        values: 0x130
    alert_rule_test:
      - {alertname: NodewakeForecastPoor, eval_time: 1h, exp_alerts: []}
      - alertname: NodewakeForecastPoor
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: warning, network: a1, channel: speed, horizon: "6"}
            exp_annotations:
              summary: On a1, the forecast of speed at horizon 6 is worse than the last value.
              action: Train on recent readings, and compare the two models with nodewake backtest.
