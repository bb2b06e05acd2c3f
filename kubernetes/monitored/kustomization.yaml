# The autoscaled fleet, for a cluster whose Prometheus is run by Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../autoscaled, pod-monitor.yaml]
