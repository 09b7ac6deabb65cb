# For a Prometheus on the device itself. For a fleet, list each device's `http` address as a target.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  # The dashboard and the alerts look for this name.
  - job_name: edge
    static_configs:
      - targets: ["127.0.0.1:9108"]
