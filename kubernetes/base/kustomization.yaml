# A fleet with fixed pools. docs/cluster.md shows how to set its image, its store and its secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [redis.yaml, coordinator.yaml, cpu-pool.yaml, gpu-pool.yaml, flower.yaml]
labels:
  - pairs: {app.kubernetes.io/name: coord}
    includeSelectors: true
images:
  - {name: coord, newTag: cpu}
  - {name: coord-cuda, newName: coord, newTag: cuda}
configMapGenerator:
  - name: coord
    literals:
      - COORD_REDIS_URL=redis://coord-redis:6379/0
      - COORD_STORE=s3://coord/store
