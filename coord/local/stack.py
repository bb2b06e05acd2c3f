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
from typing import IO, Any, Literal

from coord.backend.connection import full_disk
from coord.base import environment
from coord.errors import CoordError, InputError, redacted
from coord.local import orphans, redis_binary
from coord.schema import Record, events

log = logging.getLogger(__name__)

Request = Literal[
    "serve",  # Run the coordinator and the worker while this client is here.
    "pin",  # Run them until `down`.
    "linger",  # Run them until no study is active.
    "down",  # Stop everything now.
    "bye",  # This client is leaving.
]

LOCK_FILE = "stack.lock"  # The supervisor and its Redis hold it locked.
FOLDERS = ("logs", "redis", "store", "studies")
WAIT_SECONDS = 120
RETRY_SECONDS = 0.05


class Greeting(Record):
    """What the supervisor tells each client that connects."""

    url: str  # Of Redis.
    boot: str  # It differs at each start of the stack.
    store: str
    endpoint: dict[str, str] = {}
    journal_format: int | None = None  # That its coordinator and worker speak.
    note: str = ""


def is_running() -> bool:
    try:
        with (environment.home() / LOCK_FILE).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class Stack:
    """Connects to the local stack's supervisor, and first starts it if there is none."""

    def __init__(self) -> None:
        self._home = environment.home()
        self._supervisor: subprocess.Popen[bytes] | None = None  # If this client started it.
        self._greeting = self._join()
        self.url = self._greeting.url
        self.boot = self._greeting.boot
        if self._greeting.note:
            log.warning("%s", self._greeting.note)

    def _join(self) -> Greeting:
        """Try to connect until a supervisor greets. Another client's may be starting or ending."""
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            connection = self._start_or_connect()
            if connection:
                self.socket = connection
                self.socket.settimeout(WAIT_SECONDS)
                message = self._receive()
                if message:
                    return Greeting.model_validate(message)
                self.socket.close()
            if self._supervisor or time.monotonic() > deadline:
                logs = self._home / "logs"
                raise CoordError(full_disk() or f"The local stack did not start. See {logs}.")
            time.sleep(RETRY_SECONDS)

    def _start_or_connect(self) -> socket.socket | None:
        with self._open_lock_file() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return self._connect()
            return self._start(lock.fileno())

    def _open_lock_file(self) -> IO[str]:
        try:
            self._home.mkdir(0o700, parents=True, exist_ok=True)
            for name in FOLDERS:
                (self._home / name).mkdir(0o700, exist_ok=True)
            return (self._home / LOCK_FILE).open("a")
        except OSError as error:
            raise InputError(
                f"COORD_HOME: cannot write to {self._home}: {error.strerror}. Name another folder."
            ) from None

    def _connect(self) -> socket.socket | None:
        connection = socket.socket(socket.AF_UNIX)
        try:
            scratch = (self._home / "stack").readlink()
            connection.connect(str(scratch / "control"))
        except OSError:
            connection.close()
            orphans.end(self._home)  # If the supervisor is dead, its Redis would keep the lock.
            return None
        return connection

    def _start(self, lock: int) -> socket.socket:
        """Start a supervisor that inherits the lock, and return a socket to it."""
        binary = redis_binary.ensure()
        client_end, supervisor_end = socket.socketpair()
        command = environment.python_command(
            "coord.local.supervisor",
            str(self._home),
            environment.store_url(),
            str(events.FORMAT),
            binary,
            str(lock),
            str(supervisor_end.fileno()),
        )
        with supervisor_end, (self._home / "logs/supervisor.log").open("w") as output:
            self._supervisor = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(lock, supervisor_end.fileno()),
                start_new_session=True,  # Ctrl-C is for the client, which then stops things.
            )
        return client_end

    def _receive(self) -> dict[str, Any] | None:
        """Return the supervisor's next message, or None if it has gone. Raise an error it sends."""
        line = b""
        try:
            # Byte by byte, since `check` would not see a second message that lay in a buffer.
            while byte := self.socket.recv(1):
                if byte == b"\n":
                    break
                line += byte
        except OSError:
            return None
        if not line:
            return None
        message: dict[str, Any] = json.loads(line)
        if "error" in message:
            raise CoordError(full_disk() or message["error"])
        return message

    def request(self, request: Request) -> None:
        if request in ("serve", "pin", "linger"):
            self._check_release()
            self._check_store()
        with suppress(OSError):  # `check` tells why.
            self.socket.sendall(f"{request}\n".encode())

    def _check_release(self) -> None:
        if self._greeting.journal_format != events.FORMAT:
            raise InputError(
                "The running local stack was started by another release of coord. "
                "Run `coord down` first."
            )

    def _check_store(self) -> None:
        """Refuse another store than that of the client whose environment the worker inherited."""
        if self._greeting.store != environment.store_url():
            raise InputError(
                f"COORD_STORE: the running stack uses {redacted(self._greeting.store)}. "
                "Use the same, or run `coord down` first."
            )
        differences = environment.store_endpoint().items() ^ self._greeting.endpoint.items()
        if differences:
            name, _ = min(differences)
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
        """Let go, and return once whatever only this client held has stopped."""
        is_closed = self.socket.fileno() < 0
        if is_closed:
            return
        self.request("bye")
        with suppress(CoordError):
            runs_on = self._receive()
            if self._supervisor and not runs_on:
                self._supervisor.wait()
        self.socket.close()
