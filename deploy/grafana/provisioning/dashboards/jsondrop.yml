apiVersion: 1
providers:
  - name: jsondrop
    type: file
    options: {path: /etc/grafana/dashboards}
