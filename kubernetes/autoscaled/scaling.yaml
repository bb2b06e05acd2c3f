# A threshold a little below a worker's slots lets a pool grow while all of them are busy.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: coord-cpu
spec:
  scaleTargetRef: {name: coord-cpu}
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 15
  cooldownPeriod: 120
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: max(coord_queue_depth{pool="cpu"} + coord_jobs_running{pool="cpu"})
        threshold: "3"
        ignoreNullValues: "false"  # While no coordinator leads, the pool stays as it is.
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: coord-gpu
spec:
  scaleTargetRef: {name: coord-gpu}
  minReplicaCount: 0
  maxReplicaCount: 4
  pollingInterval: 15
  cooldownPeriod: 120
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: max(coord_queue_depth{pool="gpu"} + coord_jobs_running{pool="gpu"})
        threshold: "0.8"
        ignoreNullValues: "false"  # While no coordinator leads, the pool stays as it is.
