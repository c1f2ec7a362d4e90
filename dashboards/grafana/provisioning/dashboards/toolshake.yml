apiVersion: 1

providers:
  - name: toolshake
    type: file
    options:
      path: /var/lib/grafana/dashboards
