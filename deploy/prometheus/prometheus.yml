# An example, for a job and an Alertmanager on this machine.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: nodewake
    # Off loopback, the job asks for its token:
    # authorization: {credentials_file: /etc/prometheus/nodewake-token}
    static_configs:
      - targets: ["127.0.0.1:8470"]
