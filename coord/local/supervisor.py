"""The process that runs the local Redis, coordinator and worker while a client wants them."""

import json
import os
import secrets
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

from coord.base import environment
from coord.errors import CoordError
from coord.local import append_only, orphans, reaper
from coord.local.children import Child, adopt_orphans, kill_descendants


class Supervisor:
    def __init__(self, home: Path, store: str, lock: int) -> None:
        self.home, self.store, self.lock = home, store, lock
        self.boot = uuid.uuid4().hex
        self.claim = orphans.claim(home, self.boot)
        self.scratch = self._new_scratch()
        self.reaper = reaper.start(str(self.scratch), self.boot)
        self.password, self.note = secrets.token_hex(16), ""
        self.url = f"unix://:{self.password}@{self.scratch / 'redis'}"
        self.selector = selectors.DefaultSelector()
        self.clients: dict[socket.socket, bool] = {}  # Whether each wants the services.
        self.leaving: list[socket.socket] = []
        self.pinned = self.lingering = self.going_down = False
        self.redis: list[Child] = []
        self.services: list[Child] = []

    def _new_scratch(self) -> Path:
        pointer = self.home / "stack"
        if pointer.is_symlink():
            if pointer.readlink().name.startswith("coord-"):
                shutil.rmtree(pointer.readlink(), ignore_errors=True)
            pointer.unlink()
        scratch = environment.scratch_folder()
        pointer.symlink_to(scratch)
        return scratch

    def run(self, binary: str, first: socket.socket) -> None:
        self.clients[first] = False
        try:
            listener = socket.create_server(str(self.scratch / "control"), family=socket.AF_UNIX)
            self.selector.register(listener, selectors.EVENT_READ)
            self._start_redis(binary)
            self._greet(first)
            while self._settle():
                for key, _ in self.selector.select(0.25):
                    if key.fileobj is listener:
                        self._greet(listener.accept()[0])
                    elif isinstance(key.fileobj, socket.socket):
                        self._hear(key.fileobj)
        except (CoordError, OSError) as error:
            for client in self.clients:
                _send(client, {"error": str(error)})
        finally:
            self._stop()

    def _start_redis(self, binary: str) -> None:
        folder, log = self.home / "redis", self.home / "logs/redis.log"
        self.note = append_only.mend(folder, has_run=log.exists())
        # In a file, since every user can read a command line.
        (config := self.scratch / "redis.conf").touch(0o600)
        config.write_text(f"requirepass {self.password}\n")
        options = {"port": "0", "unixsocket": str(self.scratch / "redis"), "dir": str(folder)}
        options["unixsocketperm"] = "600"
        options |= {"appendonly": "yes", "appendfsync": "always", "save": ""}
        # Plain commands: a snapshot would not open in an older Redis that turns up on PATH.
        options["aof-use-rdb-preamble"] = "no"
        options["set-proc-title"] = "no"  # A title would overwrite the reaper's mark.
        options["hz"] = "100"  # It heeds SIGTERM at its next tick.
        command = [binary, str(config), *(w for k, v in options.items() for w in (f"--{k}", v))]
        # Redis keeps the lock too, so that two never write one file. It refuses an unknown locale.
        env = {**os.environ, "LC_ALL": "C"}
        self.redis = [Child(command, log, env, keep=[self.lock])]
        may_set_aside = True
        while self._ask_redis("PING") != b"+PONG":
            is_dead = self.redis[0].is_dead()
            if is_dead and may_set_aside and append_only.is_refused(log.read_text("latin-1")):
                self.note = f"{self.note} {append_only.set_aside(folder)}".strip()
                may_set_aside = False
            if is_dead:
                self._revive()
            time.sleep(0.005)

    def _ask_redis(self, command: str) -> bytes | None:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as redis:
            redis.settimeout(5)
            redis.connect(str(self.scratch / "redis"))
            redis.sendall(f"AUTH {self.password}\r\n{command}\r\n".encode())
            with redis.makefile("rb") as answers:
                answers.readline()
                return answers.readline().strip()
        return None

    def _greet(self, client: socket.socket) -> None:
        self.clients[client] = False
        self.selector.register(client, selectors.EVENT_READ)
        hello = {"url": self.url, "boot": self.boot, "store": self.store, "note": self.note}
        _send(client, {**hello, "endpoint": environment.store_endpoint()})
        self.note = ""

    def _hear(self, client: socket.socket) -> None:
        try:
            requests = client.recv(256).decode().split()
        except OSError:
            requests = []
        self.clients[client] |= "serve" in requests
        self.pinned |= "pin" in requests
        self.lingering |= "linger" in requests
        self.going_down |= "down" in requests
        if "bye" in requests or not requests:
            del self.clients[client]
            self.selector.unregister(client)
            self.leaving.append(client)

    def _settle(self) -> bool:
        """Start and stop what is wanted. False when nothing is."""
        self.lingering = self.lingering and self._ask_redis("SCARD coord:active") != b":0"
        wanted = self.pinned or self.lingering or any(self.clients.values())
        if self.going_down or not (wanted or self.clients):
            return False
        if wanted and not self.services:
            self._start_services()
        elif self.services and not wanted:
            self.services = []
            self._kill_strays()
            self._ask_redis("DEL coord:leader")
        while self.leaving:
            with self.leaving.pop() as client:
                _send(client, {"still": "running"})
        self._revive()
        return True

    def _start_services(self) -> None:
        env = {**os.environ, "COORD_REDIS_URL": self.url, "COORD_STORE": self.store}
        options, logs = {"allow_code": True, "scratch": str(self.scratch)}, self.home / "logs"
        worker = environment.python_command("workers", json.dumps(options))
        self.services = [Child(worker, logs / "worker.log", env)]
        coordinator = environment.python_command("coordinator", "{}")
        self.services.append(Child(coordinator, logs / "coordinator.log", env))

    def _revive(self) -> None:
        if self.reaper.poll() is not None:
            self.reaper = reaper.start(str(self.scratch), self.boot)
        for child in (*self.redis, *self.services):
            if child.is_dead():
                self._kill_strays()
                child.restart()

    def _kill_strays(self) -> None:
        children = [child.process.pid for child in (*self.redis, *self.services)]
        kill_descendants(spare=[self.reaper.pid, *children])

    def _stop(self) -> None:
        # The services keep nothing that the journal lacks, so they need no gentle stop.
        self.services = []
        self._kill_strays()
        for child in self.redis:
            child.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(10)
        reaper.sweep(self.boot)
        kill_descendants()
        self.claim.truncate(0)
        shutil.rmtree(self.scratch, ignore_errors=True)
        (self.home / "stack").unlink(missing_ok=True)
        os.close(self.lock)


def _send(client: socket.socket, message: dict[str, object]) -> None:
    with suppress(OSError):
        client.sendall(json.dumps(message).encode() + b"\n")


def main(home: str, store: str, binary: str, lock: str, client: str) -> None:
    adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    supervisor = Supervisor(Path(home), store, int(lock))
    supervisor.run(binary, socket.socket(fileno=int(client)))
    os._exit(0)  # Leaving clients take the closing of their sockets to mean that all has ended.


if __name__ == "__main__":
    main(*sys.argv[1:])
