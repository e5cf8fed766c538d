global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: tierlog
    static_configs:
      - targets: ["tierlog-1:9644", "tierlog-2:9644", "tierlog-3:9644"]
