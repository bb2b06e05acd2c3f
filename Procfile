redis: mkdir -p -m 700 .coord/redis && exec "$(python -P -m coord.local.redis_binary)" --bind 127.0.0.1 --port "${REDIS_PORT:-6380}" --dir .coord/redis --appendonly yes --appendfsync always --save '' --set-proc-title no
coordinator: COORD_REDIS_URL="redis://127.0.0.1:${REDIS_PORT:-6380}/0" exec coord coordinator --wait 120 --metrics-port "${METRICS_PORT:-9464}"
cpu: COORD_REDIS_URL="redis://127.0.0.1:${REDIS_PORT:-6380}/0" exec coord worker --wait 120 --pool cpu
gpu: COORD_REDIS_URL="redis://127.0.0.1:${REDIS_PORT:-6380}/0" exec coord worker --wait 120 --pool gpu --optional
flower: COORD_REDIS_URL="redis://127.0.0.1:${REDIS_PORT:-6380}/0" exec coord flower --wait 120 --port "${FLOWER_PORT:-5555}"
