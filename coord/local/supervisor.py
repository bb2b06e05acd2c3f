"""The process that runs the local Redis, coordinator and worker while a client wants them.

A client sends the words of `stack.Request` on its socket, and gets lines of JSON: a
`stack.Greeting`, then an error if the stack fails, or a farewell if the stack outlives the client.
"""

import json
import os
import selectors
import shutil
import signal
import socket
import sys
import uuid
from contextlib import suppress
from pathlib import Path

from coord.base import environment
from coord.errors import CoordError
from coord.local import orphans, reaper
from coord.local.children import Child, adopt_orphans, kill_descendants
from coord.local.redis_server import RedisServer

TICK_SECONDS = 0.25  # Between looks at the children.
REQUEST_BYTES = 256


class Supervisor:
    """Starts what its clients ask for, restarts what dies, and stops what nobody holds."""

    def __init__(self, home: Path, store: str, journal_format: int, lock: int) -> None:
        self._home = home
        self._store = store
        self._journal_format = journal_format
        self._lock = lock
        self._boot = uuid.uuid4().hex  # It names this run of the stack, and marks its processes.
        self._mark_file = orphans.claim(home, self._boot)
        self._scratch = _replace_scratch(home)
        self._reaper = reaper.start(self._scratch, self._boot)
        self._redis: RedisServer | None = None
        self._services: list[Child] = []  # The worker and the coordinator, while they are wanted.

        self._selector = selectors.DefaultSelector()
        self._clients: set[socket.socket] = set()
        self._served_clients: set[socket.socket] = set()
        self._leaving_clients: list[socket.socket] = []
        self._is_pinned = False
        self._is_lingering = False
        self._is_going_down = False

    def run(self, binary: str, first_client: socket.socket) -> None:
        """Run the stack until nothing holds it, and then stop all of it."""
        self._clients.add(first_client)  # It must hear of a failure to start.
        try:
            listener = socket.create_server(str(self._scratch / "control"), family=socket.AF_UNIX)
            self._selector.register(listener, selectors.EVENT_READ)
            redis = RedisServer(binary, self._home, self._scratch, self._lock)
            self._redis = redis
            redis.wait_until_ready(self._revive)
            self._greet(first_client, redis)
            self._supervise(listener, redis)
        except (CoordError, OSError) as error:
            for client in self._clients:
                _send(client, {"error": str(error)})
        finally:
            self._stop()

    def _supervise(self, listener: socket.socket, redis: RedisServer) -> None:
        while True:
            if self._is_lingering and redis.is_idle():
                self._is_lingering = False
            wants_services = self._is_pinned or self._is_lingering or bool(self._served_clients)
            if self._is_going_down or not (wants_services or self._clients):
                return
            if wants_services and not self._services:
                self._start_services(redis)
            elif self._services and not wants_services:
                self._stop_services()
                redis.forget_leader()
            self._dismiss_leaving_clients()
            self._revive()
            self._listen(listener, redis)

    def _listen(self, listener: socket.socket, redis: RedisServer) -> None:
        """Handle the connections and requests that come within a tick."""
        for key, _ in self._selector.select(TICK_SECONDS):
            if key.fileobj is listener:
                client, _ = listener.accept()
                self._greet(client, redis)
            elif isinstance(key.fileobj, socket.socket):
                self._hear(key.fileobj)

    def _greet(self, client: socket.socket, redis: RedisServer) -> None:
        self._clients.add(client)
        self._selector.register(client, selectors.EVENT_READ)
        greeting = {
            "url": redis.url,
            "boot": self._boot,
            "store": self._store,
            "endpoint": environment.store_endpoint(),
            "journal_format": self._journal_format,
            "note": redis.note,
        }
        _send(client, greeting)
        redis.note = ""  # Only the first client shows it.

    def _hear(self, client: socket.socket) -> None:
        try:
            requests = client.recv(REQUEST_BYTES).decode().split()
        except OSError:
            requests = []
        if "serve" in requests:
            self._served_clients.add(client)
        if "pin" in requests:
            self._is_pinned = True
        if "linger" in requests:
            self._is_lingering = True
        if "down" in requests:
            self._is_going_down = True
        if "bye" in requests or not requests:
            self._selector.unregister(client)
            self._clients.remove(client)
            self._served_clients.discard(client)
            self._leaving_clients.append(client)

    def _dismiss_leaving_clients(self) -> None:
        """Tell them that all that only they held has stopped, and that the rest runs on."""
        while self._leaving_clients:
            with self._leaving_clients.pop() as client:
                _send(client, {"still": "running"})

    def _start_services(self, redis: RedisServer) -> None:
        env = {**os.environ, "COORD_REDIS_URL": redis.url, "COORD_STORE": self._store}
        logs = self._home / "logs"
        worker_options = {"allow_code": True, "scratch": str(self._scratch)}
        worker = environment.python_command("workers", json.dumps(worker_options))
        self._services.append(Child(worker, logs / "worker.log", env))
        if shutil.which("nvidia-smi"):
            self._services.append(Child(self._gpu_worker(), logs / "gpu-worker.log", env))
        coordinator = environment.python_command("coordinator", "{}")
        self._services.append(Child(coordinator, logs / "coordinator.log", env))

    def _gpu_worker(self) -> list[str]:
        """Return the command of a worker for this machine's cards. If none works, it idles."""
        scratch = self._scratch / "g"  # Short, since it holds Ray's sockets.
        scratch.mkdir(exist_ok=True)
        options = {"pool": "gpu", "threads": 1, "optional": True, "allow_code": True}
        return environment.python_command(
            "workers", json.dumps(options | {"scratch": str(scratch)})
        )

    def _stop_services(self) -> None:
        # They keep nothing that the journal lacks, so they need no gentle stop.
        self._services = []
        self._kill_strays()

    def _children(self) -> list[Child]:
        if not self._redis:
            return self._services
        return [self._redis.child, *self._services]

    def _revive(self) -> None:
        if self._reaper.poll() is not None:
            self._reaper = reaper.start(self._scratch, self._boot)
        for child in self._children():
            if child.is_dead():
                self._kill_strays()
                child.restart()

    def _kill_strays(self) -> None:
        """Kill the services that are no longer wanted, and whatever a dead one left running."""
        wanted = [child.process.pid for child in self._children()]
        kill_descendants(spare=[self._reaper.pid, *wanted])

    def _stop(self) -> None:
        self._stop_services()
        if self._redis:
            self._redis.stop()
        reaper.sweep(self._boot)
        kill_descendants()
        self._mark_file.truncate(0)
        shutil.rmtree(self._scratch, ignore_errors=True)
        (self._home / "stack").unlink(missing_ok=True)
        os.close(self._lock)


def _replace_scratch(home: Path) -> Path:
    """Remove the last stack's scratch folder, make a new one, and link to it from `home`."""
    link = home / "stack"
    if link.is_symlink():
        old_scratch = link.readlink()
        if old_scratch.name.startswith("coord-"):
            shutil.rmtree(old_scratch, ignore_errors=True)
        link.unlink()
    scratch = environment.scratch_folder()
    link.symlink_to(scratch)
    return scratch


def _send(client: socket.socket, message: object) -> None:
    with suppress(OSError):
        client.sendall(json.dumps(message).encode() + b"\n")


def main(home: str, store: str, journal_format: str, binary: str, lock: str, client: str) -> None:
    adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    supervisor = Supervisor(Path(home), store, int(journal_format), int(lock))
    supervisor.run(binary, socket.socket(fileno=int(client)))
    os._exit(0)  # Leaving clients take the closing of their sockets to mean that all has ended.


if __name__ == "__main__":
    main(*sys.argv[1:])
