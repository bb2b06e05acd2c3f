"""`coord coordinator` and the local stack start this, with its options as one JSON argument."""

import json
import logging
import os
import signal
import sys
import threading

from coord.base import environment, imports, logs
from coord.errors import CoordError

log = logging.getLogger("coordinator")


def main(
    metrics_host: str = "127.0.0.1", metrics_port: int | None = None, nameserver: str | None = None
) -> None:
    logs.configure()
    stop = threading.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda *_: stop.set())
    # Before NumPy loads. Its matrices are tiny, and the cores belong to the workers.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with imports.collector_paused():
        from coord.backend import Connection
        from coord.storage import Store
        from coordinator.service import Coordinator

    connection = Connection(environment.redis_url() or "")
    connection.check_durability()
    store, pyro = Store(environment.store_url()), environment.nameserver(nameserver)
    coordinator = Coordinator(connection, store, pyro)
    if metrics_port is not None:
        from coordinator import gauges

        port = gauges.serve(coordinator, metrics_host, metrics_port)
        log.info("Metrics are at http://%s:%d/metrics", metrics_host, port)
    log.info("Started. It leads when no other coordinator does.")
    coordinator.run(stop)


if __name__ == "__main__":
    try:
        main(**json.loads(sys.argv[1]))
    except CoordError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
