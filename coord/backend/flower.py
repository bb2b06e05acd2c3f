"""Run Flower on coord's Celery app."""

import os
import signal
import sys
from typing import Any

from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.web import ErrorHandler, OutputTransform

from coord.backend import broker
from coord.base import access
from coord.errors import InputError

# Task events cost a worker time, so it sends none until Flower asks, which it does this often.
ASK_FOR_EVENTS_MILLISECONDS = 250


class _WithoutCors(OutputTransform):
    """Removes the headers by which Flower lets a page of any origin read its answers."""

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        for name in list(headers):
            if name.startswith("Access-Control-"):
                del headers[name]
        return status_code, headers, chunk


def serve(url: str, host: str, port: int, login: str | None) -> None:
    """Serve Flower for the Redis at `url`, until SIGTERM or Ctrl-C."""
    flower = _build(url, host, port, login)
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


def _build(url: str, host: str, port: int, login: str | None) -> Any:
    if not login:  # Then it is on loopback. Flower reads this as it is imported.
        os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
    from flower.app import Flower
    from flower.events import Events
    from flower.options import options
    from flower.urls import settings

    class GuardedFlower(Flower):
        """With no login, it refuses requests that come from another site's page."""

        def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
            if not login and access.is_foreign(request.host, request.headers.get("Origin")):
                return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})
            return super().find_handler(request, **kwargs)

    # These are set here, and not as arguments, which `ps` would show.
    options.address = host
    options.port = port
    options.basic_auth = [login] if login else []
    options.read_only = True  # Its controls know nothing of leases and slots.
    options.tasks_columns = "name,args,state,result,started,runtime,worker"
    Events.events_enable_interval = ASK_FOR_EVENTS_MILLISECONDS
    flower = GuardedFlower(capp=broker.app(url), options=options, **settings)
    flower.add_transform(_WithoutCors)
    return flower
