"""Run Flower on coord's Celery app."""

import os
import signal
import sys

from coord.backend import broker
from coord.errors import InputError


def serve(url: str, host: str, port: int, login: str | None) -> None:
    if not login:  # Then it is on loopback. Flower reads this as it is imported.
        os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
    from flower.app import Flower
    from flower.events import Events
    from flower.options import options
    from flower.urls import settings

    # Set here, not as arguments, which `ps` would show.
    options.address, options.port, options.basic_auth = host, port, [login] if login else []
    options.read_only = True  # Its controls know nothing of leases and slots.
    options.tasks_columns = "name,args,state,result,started,runtime,worker"
    # Task events cost a worker time, so it sends none until Flower asks, which it does this often.
    Events.events_enable_interval = 250
    flower = Flower(capp=broker.app(url), options=options, **settings)
    try:
        flower.start_http_server()
    except OSError as error:
        raise InputError(
            f"--port: cannot listen on {host}:{port}: {error.strerror}. Choose another."
        ) from None
    print(f"Flower is at http://{host}:{port}", file=sys.stderr)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        flower.start()
    finally:
        flower.stop()
