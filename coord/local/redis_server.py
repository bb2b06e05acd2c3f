"""The local stack's Redis: private, durable, and started even if its files are damaged."""

import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from coord.local import append_only
from coord.local.children import Child

ANSWER_SECONDS = 5
STOP_SECONDS = 10
POLL_SECONDS = 0.005

SETTINGS = {
    "port": "0",
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",
    "save": "",
    # Plain commands: a snapshot would not open in an older Redis that turns up on PATH.
    "aof-use-rdb-preamble": "no",
    "set-proc-title": "no",  # A title would overwrite the reaper's mark.
    "hz": "100",  # It heeds SIGTERM at its next tick.
}


class RedisServer:
    """A Redis that keeps its files in `home` and listens on a socket in `scratch`.

    It inherits the stack's `lock`, so that no second Redis writes the same files while it lives.
    """

    def __init__(self, binary: str, home: Path, scratch: Path, lock: int) -> None:
        self._folder = home / "redis"
        self._log = home / "logs/redis.log"
        self._socket = scratch / "redis"
        self._password = secrets.token_hex(16)
        self.url = f"unix://:{self._password}@{self._socket}"
        # What was done about damaged files, for the user.
        self.note = append_only.mend(self._folder, has_run=self._log.exists())

        config = scratch / "redis.conf"  # For the password: every user can read a command line.
        config.touch(0o600)
        config.write_text(f"requirepass {self._password}\n")
        command = [binary, str(config), "--dir", str(self._folder)]
        command += ["--unixsocket", str(self._socket)]
        for name, value in SETTINGS.items():
            command += [f"--{name}", value]
        env = {**os.environ, "LC_ALL": "C"}  # Redis refuses a locale that the machine lacks.
        self.child = Child(command, self._log, env, pass_fds=[lock])

    def wait_until_ready(self, revive: Callable[[], None]) -> None:
        """Return once Redis answers, and call `revive` whenever it has died.

        If it refuses its files, they are set aside, once.
        """
        has_set_aside = False
        while self._ask("PING") != b"+PONG":
            if self.child.is_dead():
                if not has_set_aside and append_only.is_refused(self._log.read_text("latin-1")):
                    self.note = f"{self.note} {append_only.set_aside(self._folder)}".strip()
                    has_set_aside = True
                revive()
            time.sleep(POLL_SECONDS)

    def is_idle(self) -> bool:
        """Return whether Redis answers that no study is active."""
        return self._ask("SCARD coord:active") == b":0"

    def forget_leader(self) -> None:
        """Let the next coordinator lead at once, without waiting for the last one's lease."""
        self._ask("DEL coord:leader")

    def stop(self) -> None:
        self.child.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.child.process.wait(STOP_SECONDS)

    def _ask(self, command: str) -> bytes | None:
        """Return the first line of Redis's answer, or None if it gives none.

        Importing redis-py would take longer than all of the supervisor's start.
        """
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(ANSWER_SECONDS)
            connection.connect(str(self._socket))
            connection.sendall(f"AUTH {self._password}\r\n{command}\r\n".encode())
            with connection.makefile("rb") as answers:
                answers.readline()  # The answer to AUTH.
                return answers.readline().strip()
        return None
