apiVersion: 1
providers:
  - name: headrace
    type: file
    options:
      path: /etc/grafana/dashboards
