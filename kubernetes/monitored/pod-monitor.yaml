apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: coord-coordinator
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: coord, app.kubernetes.io/component: coordinator}
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      authorization:
        credentials: {name: coord, key: COORD_METRICS_TOKEN}
