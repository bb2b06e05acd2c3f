"""A client's hold on the local stack.

The hold is a socket to the supervisor. The kernel closes it however the client ends, and the
supervisor stops whatever no client holds.
"""

import fcntl
import json
import logging
import select
import socket
import subprocess
import time
from contextlib import suppress
from typing import Any, Literal

from coord.backend.connection import full_disk
from coord.base import environment
from coord.errors import CoordError, InputError, redacted
from coord.local import orphans, redis_binary

log = logging.getLogger(__name__)

# serve: run the coordinator and worker while this client is here. pin: until `down`.
# linger: until no study is active.
Request = Literal["serve", "pin", "linger", "down", "bye"]

WAIT_SECONDS = 120


def is_running() -> bool:
    try:
        with (environment.home() / "stack.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class Stack:
    def __init__(self) -> None:
        self._home = environment.home()
        self._process: subprocess.Popen[bytes] | None = None
        deadline = time.monotonic() + WAIT_SECONDS
        while not (hello := self._join()):
            if self._process or time.monotonic() > deadline:
                logs = self._home / "logs"
                raise CoordError(full_disk() or f"The local stack did not start. See {logs}.")
            time.sleep(0.05)
        if note := hello.get("note"):
            log.warning("%s", note)
        self.url: str = hello["url"]
        self.boot: str = hello["boot"]
        self._store: str = hello["store"]
        self._endpoint: dict[str, str] = hello.get("endpoint", {})

    def _join(self) -> dict[str, Any] | None:
        """Start the supervisor or connect to it. None while it is starting or stopping."""
        try:
            for name in "", "logs", "redis", "store", "studies":
                (self._home / name).mkdir(0o700, parents=True, exist_ok=True)
            lock = (self._home / "stack.lock").open("a")
        except OSError as error:
            raise InputError(
                f"COORD_HOME: cannot write to {self._home}: {error.strerror}. Name another folder."
            ) from None
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self.socket = socket.socket(socket.AF_UNIX)
                try:
                    self.socket.connect(str((self._home / "stack").readlink() / "control"))
                except OSError:
                    self.socket.close()
                    orphans.end(self._home)  # Their Redis would keep the lock.
                    return None
            else:
                self._start(lock.fileno())
        self.socket.settimeout(WAIT_SECONDS)
        return self._receive()

    def _start(self, lock: int) -> None:
        binary = redis_binary.ensure()
        self.socket, theirs = socket.socketpair()
        arguments = [str(self._home), environment.store_url(), binary, str(lock)]
        with theirs, (self._home / "logs/supervisor.log").open("w") as output:
            self._process = subprocess.Popen(
                environment.python_command(
                    "coord.local.supervisor", *arguments, str(theirs.fileno())
                ),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(lock, theirs.fileno()),
                start_new_session=True,  # Ctrl-C is for the client, which then stops things.
            )

    def _receive(self) -> dict[str, Any] | None:
        try:
            text = b""
            while (byte := self.socket.recv(1)) not in (b"\n", b""):
                text += byte
        except OSError:
            return None
        message: dict[str, Any] | None = json.loads(text) if text else None
        if message and "error" in message:
            raise CoordError(full_disk() or message["error"])
        return message

    def request(self, request: Request) -> None:
        if request in ("serve", "pin", "linger"):
            self._check_store()
        with suppress(OSError):  # `check` tells why.
            self.socket.sendall(f"{request}\n".encode())

    def _check_store(self) -> None:
        """The stack's worker keeps the environment of the client that started it."""
        if self._store != environment.store_url():
            raise InputError(
                f"COORD_STORE: the running stack uses {redacted(self._store)}. "
                "Use the same, or run `coord down` first."
            )
        differing = environment.store_endpoint().items() ^ self._endpoint.items()
        if differing:
            name, _ = min(differing)
            raise InputError(
                f"{name}: the running stack was started with another value, so its worker would "
                "look for the store elsewhere. Use the same, or run `coord down` first."
            )

    def check(self) -> None:
        """Raise if the stack has failed or stopped."""
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        if poll.poll(0) and not self._receive():
            raise CoordError("The local stack was stopped. Run the same command to go on.")

    def close(self) -> None:
        """Return once whatever only this client held has stopped."""
        if self.socket.fileno() < 0:
            return
        self.request("bye")
        with suppress(CoordError):
            if not self._receive() and self._process:
                self._process.wait()
        self.socket.close()
