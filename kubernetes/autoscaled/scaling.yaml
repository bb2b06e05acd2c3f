# Each pool has as many replicas as the coordinator says that its studies could use.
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
        query: max(coord_workers_wanted{pool="cpu"})
        threshold: "1"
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
        query: max(coord_workers_wanted{pool="gpu"})
        threshold: "1"
        ignoreNullValues: "false"  # While no coordinator leads, the pool stays as it is.
