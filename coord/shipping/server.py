"""Serve one model over HTTP: `POST /predict` with JSON rows, and `GET /health`."""

import asyncio
import hmac
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from coord.base import access
from coord.errors import InputError, listed, quoted
from coord.model import Model

try:
    from aiohttp import web
except ImportError:
    raise InputError("The server is not installed. Run `pip install 'coord[serve]'`.") from None

FEW_ROWS = 20  # More are predicted in a thread, so that other requests need not wait for them.
_OPTIONS = "threshold", "interval", "explain"

Rows = list[dict[str, Any]]
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def serve(model: Model, host: str, port: int, token: str | None, most_bytes: int) -> None:
    """Answer requests until SIGTERM or Ctrl-C."""
    _ = model.compiled  # So that the first request need not wait for that.
    routes = _Routes(model, token, most_bytes)
    app = web.Application(client_max_size=most_bytes, middlewares=[routes.guard])
    app.add_routes([web.post("/predict", routes.predict), web.get("/health", routes.health)])
    try:
        web.run_app(app, host=host, port=port, access_log=None, print=None)
    except OSError as error:
        raise InputError(
            f"--port: cannot listen on {host}:{port}: {error.strerror}. Choose another."
        ) from None


@dataclass(frozen=True)
class _Routes:
    model: Model
    token: str | None
    most_bytes: int

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Refuse strangers, and give every error as JSON. The health route tells nothing secret."""
        if self.token and request.path != "/health" and not self._has_token(request):
            return _error(401, "Send the header `Authorization: Bearer TOKEN`.")
        if not self.token and access.is_foreign(request.host, request.headers.get("Origin")):
            return _error(403, f"Use a loopback address, or set {access.SERVE_TOKEN}.")
        try:
            return await handler(request)
        except InputError as error:
            return _error(400, str(error))
        except web.HTTPRequestEntityTooLarge:
            size = f"The body is over {self.most_bytes:,} bytes."
            return _error(413, f"{size} Send fewer rows at once, or raise --max-body-mb.")
        except web.HTTPClientError as error:
            return _error(error.status, "Use `POST /predict` or `GET /health`.")

    async def health(self, request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def predict(self, request: web.Request) -> web.Response:
        rows, options = _rows(await request.read()), _options(request.query)
        answer = partial(self._answer, rows, options)
        is_quick = len(rows) <= FEW_ROWS and not options["explain"]
        text = answer() if is_quick else await asyncio.to_thread(answer)
        return web.json_response(text=text)

    def _answer(self, rows: Rows, options: dict[str, Any]) -> str:
        return json.dumps({"predictions": self.model.predict_dicts(rows, **options)})

    def _has_token(self, request: web.Request) -> bool:
        given = request.headers.get("Authorization", "").encode(errors="replace")
        return hmac.compare_digest(given, f"Bearer {self.token}".encode())


def _rows(body: bytes) -> Rows:
    """Parse the body. Nothing but rows may reach the model, to which text would be a path."""
    try:
        parsed = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The body is not JSON: {error}. Send a list of objects.") from None
    rows = [parsed] if isinstance(parsed, dict) else parsed
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError("The body holds no rows. Send an object, or a list of objects.")
    for number, row in enumerate(rows, 1):
        if row.keys() != rows[0].keys():
            name = min(row.keys() ^ rows[0].keys())
            raise InputError(
                f"Only one of rows 1 and {number} has {quoted(name)}. Write null for a gap."
            )
    return rows


def _options(query: Mapping[str, str]) -> dict[str, Any]:
    options: dict[str, Any] = {"explain": False}
    for name, text in query.items():
        if name not in _OPTIONS:
            raise InputError(f"There is no option {quoted(name)}. Use {listed(list(_OPTIONS))}.")
        if name == "explain":
            if text not in ("true", "false"):
                raise InputError(f"explain: {quoted(text)} is unknown. Write true or false.")
            options[name] = text == "true"
            continue
        try:
            options[name] = float(text)
        except ValueError:
            raise InputError(f"{name}: {quoted(text)} is no number. Write one like 0.9.") from None
    return options


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
