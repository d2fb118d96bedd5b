global:
  scrape_interval: 15s
rule_files: [/etc/prometheus/rules.yaml]
scrape_configs:
  - job_name: osbproxy
    static_configs:
      - targets: ["osbproxy:8081"]
