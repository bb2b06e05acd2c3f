# A fleet on one Docker host. docs/cluster.md shows how to use it.
name: coord

x-coord: &coord
  image: coord:cpu
  pull_policy: never  # The coordinator's service builds it, for all.
  init: true
  restart: unless-stopped
  environment: &environment
    COORD_REDIS_URL: redis://redis:6379/0
    COORD_REDIS_PASSWORD: ${REDIS_PASSWORD:?set it to a secret}
  volumes: [store:/store]
  depends_on: [redis]

x-worker: &worker
  <<: *coord
  shm_size: 512m  # Ray's object store.
  stop_grace_period: 30s  # Time to checkpoint and hand jobs back.

services:
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --requirepass, "${REDIS_PASSWORD:?set it to a secret}"]
    volumes: [redis:/data]

  coordinator:
    <<: *coord
    build: {context: .., dockerfile: docker/Dockerfile.cpu}
    # Inside its container it is off loopback, so it refuses to start without a token.
    environment:
      <<: *environment
      COORD_METRICS_TOKEN: ${COORD_METRICS_TOKEN:-}
    command: [coordinator, --wait, "60", --metrics-host, 0.0.0.0, --metrics-port, "9464"]
    ports: [127.0.0.1:9464:9464]

  cpu:
    <<: *worker
    command: [worker, --wait, "60", --pool, cpu]
    cpus: ${WORKER_CPUS:-2}

  gpu:
    <<: *worker
    image: coord:cuda
    build: {context: .., dockerfile: docker/Dockerfile.cuda}
    command: [worker, --wait, "60", --pool, gpu]
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  flower:
    <<: *coord
    # Inside its container it is off loopback, so it refuses to start without a login.
    command: [flower, --wait, "60", --host, 0.0.0.0]
    environment:
      <<: *environment
      COORD_FLOWER_AUTH: ${COORD_FLOWER_AUTH:-}
    ports: [127.0.0.1:5555:5555]

  client:
    <<: *coord
    profiles: [client]
    restart: "no"
    command: [status]
    working_dir: /studies
    # Study folders are under COORD_HOME, which has to outlive `run --rm`.
    volumes: [store:/store, home:/home/coord, "${STUDIES:-../configs}:/studies:ro"]

volumes:
  home:
  redis:
  store:
