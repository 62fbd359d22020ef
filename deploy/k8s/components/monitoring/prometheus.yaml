# For a Prometheus that does not already follow the pods' annotations.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: qassay
    scrape_interval: 15s
    dns_sd_configs:
      - names: [pod-metrics.qassay.svc]
        type: A
        port: 9464
      - names: [pod-metrics.qassay.svc]
        type: AAAA
        port: 9464
