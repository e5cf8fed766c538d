apiVersion: 1
providers:
  - name: Tierlog
    options: {path: /etc/grafana/dashboards}
