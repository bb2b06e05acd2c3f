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


class _WithoutCors(OutputTransform):
    """With no login, Flower tells browsers that a page of any origin may read its answers."""

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        for name in [name for name in headers if name.startswith("Access-Control-")]:
            del headers[name]
        return status_code, headers, chunk


def serve(url: str, host: str, port: int, login: str | None) -> None:
    if not login:  # Then it is on loopback. Flower reads this as it is imported.
        os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
    from flower.app import Flower
    from flower.events import Events
    from flower.options import options
    from flower.urls import settings

    class Guarded(Flower):
        def find_handler(self, request: HTTPServerRequest, **keys: Any) -> Any:
            if not login and access.is_foreign(request.host, request.headers.get("Origin")):
                return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})
            return super().find_handler(request, **keys)

    # Set here, not as arguments, which `ps` would show.
    options.address, options.port, options.basic_auth = host, port, [login] if login else []
    options.read_only = True  # Its controls know nothing of leases and slots.
    options.tasks_columns = "name,args,state,result,started,runtime,worker"
    # Task events cost a worker time, so it sends none until Flower asks, which it does this often.
    Events.events_enable_interval = 250
    flower = Guarded(capp=broker.app(url), options=options, **settings)
    flower.add_transform(_WithoutCors)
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
