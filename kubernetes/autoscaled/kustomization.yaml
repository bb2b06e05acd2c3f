# The fleet, with KEDA scaling each pool down to zero. Prometheus must scrape the coordinators.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, scaling.yaml]
patches:
  - target: {kind: Deployment, name: coord-(cpu|gpu)}
    patch: '[{"op": "remove", "path": "/spec/replicas"}]'
