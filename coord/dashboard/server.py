"""Serve the dashboard's pages with Tornado, which Flower brings. Every route is a GET."""

import asyncio
import base64
import hmac
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial

from tornado import httpserver, netutil, web

from coord.base import access
from coord.dashboard import pages
from coord.dashboard.watching import Watcher
from coord.errors import CoordError, InputError
from coord.local.link import Link

FLOWER_PORT = 5555
LONGEST_BODY = 1024
_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data: blob:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
)


@dataclass(frozen=True)
class _Site:
    watcher: Watcher
    login: str | None
    flower_url: str | None
    reader: ThreadPoolExecutor  # Its one thread is the only one that uses the watcher.


class _Handler(web.RequestHandler):
    def initialize(self, site: _Site) -> None:
        self.site = site

    def prepare(self) -> None:
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("X-Content-Type-Options", "nosniff")
        headers, login = self.request.headers, self.site.login
        if login:
            expected = b"Basic " + base64.b64encode(login.encode())
            given = headers.get("Authorization", "").encode(errors="replace")
            if not hmac.compare_digest(given, expected):
                self.set_status(401)
                self.set_header("WWW-Authenticate", 'Basic realm="coord"')
                self.finish("Log in.")
        elif access.is_foreign(self.request.host, headers.get("Origin")):
            self.set_status(403)
            self.finish(f"Use a loopback address, or set {access.DASHBOARD_LOGIN}.")

    @property
    def flower(self) -> str:
        return self.site.flower_url or f"http://{self.request.host_name}:{FLOWER_PORT}/"

    async def show(self, page: Callable[..., str], *arguments: object) -> None:
        make = partial(page, self.site.watcher, *arguments)
        try:
            html = await asyncio.wrap_future(self.site.reader.submit(make))
        except CoordError as error:
            self.set_status(404 if isinstance(error, pages.Unknown) else 503)
            html = pages.problem(self.flower, str(error))
        self.write(html.encode(errors="replace"))


class _Fleet(_Handler):
    async def get(self) -> None:
        page = self.get_query_argument("page", "")
        number = int(page) if page.isdecimal() and len(page) < 10 else 1
        await self.show(pages.fleet, self.flower, self.get_query_argument("search", ""), number)


class _Study(_Handler):
    async def get(self, signature: str) -> None:
        await self.show(pages.study, self.flower, signature)


class _Report(_Handler):
    async def get(self, signature: str) -> None:
        await self.show(pages.report, signature)


class _Plotly(_Handler):
    def get(self) -> None:
        self.set_header("Content-Type", "text/javascript; charset=utf-8")
        self.write(_plotly())


@cache
def _plotly() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())


def listen(host: str, port: int) -> list[socket.socket]:
    try:
        return netutil.bind_sockets(port, host)
    except OSError as error:
        raise InputError(
            f"--port: cannot listen on {host}:{port}: {error.strerror}. Choose another."
        ) from None


def serve(link: Link, sockets: list[socket.socket], login: str | None, flower: str | None) -> None:
    """Answer requests until SIGTERM or Ctrl-C."""
    with ThreadPoolExecutor(1) as reader:
        asyncio.run(_serve(_Site(Watcher(link), login, flower, reader), sockets))


async def _serve(site: _Site, sockets: list[socket.socket]) -> None:
    # No path has a folder, so that every link is relative and a proxy may add a prefix.
    handlers = {
        "/": _Fleet,
        "/study-([0-9a-f]{16})": _Study,
        "/report-([0-9a-f]{16})": _Report,
        r"/plotly\.js": _Plotly,
    }
    app = web.Application(
        [web.url(path, handler, {"site": site}) for path, handler in handlers.items()],
        compress_response=True,
        log_function=lambda handler: None,
    )
    httpserver.HTTPServer(app, max_body_size=LONGEST_BODY).add_sockets(sockets)
    stop = asyncio.Event()
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()
