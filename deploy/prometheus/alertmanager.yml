# An example that sends everything to one webhook: the job's alerts, and those of the rules about it.
route:
  receiver: operators
  group_by: [alertname, network]
  routes:
    # A fault needs a crew now, so it waits for no others.
    - matchers: [alertname = NodewakeFault]
      group_by: ["..."]
      group_wait: 0s
      group_interval: 30s

inhibit_rules:
  # A job that is not ready explains its own stale data.
  - source_matchers: [alertname = NodewakeNotReady]
    target_matchers: [alertname =~ "NodewakeDataStale|NodewakeNoData|NodewakeManyRejects"]
    equal: [instance]

receivers:
  - name: operators
    webhook_configs:
      - url: http://127.0.0.1:5001/hook
