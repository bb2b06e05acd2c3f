"""Run Flower on coord's Celery app."""

import os
import signal
import sys

from flower.app import Flower
from flower.options import options
from flower.urls import settings

from coord import broker, logs
from coord.errors import InputError


def serve(url: str, host: str, port: int, login: str | None) -> None:
    logs.configure()
    # Set here, not as arguments, which `ps` would show.
    options.address, options.port, options.basic_auth = host, port, [login] if login else None
    if not login:  # Its pages call its API. Without a login it is on loopback.
        os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
    flower = Flower(capp=broker.app(url), options=options, **settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    print(f"Flower is at http://{host}:{port}", file=sys.stderr)
    try:
        flower.start()
    except OSError as error:
        raise InputError(
            f"--port: cannot listen on {host}:{port}: {error.strerror}. Choose another."
        ) from None
    finally:
        flower.stop()
