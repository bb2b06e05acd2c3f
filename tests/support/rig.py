"""A real fleet on loopback, for the benchmarks and the tests. It ends only what it started."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import psutil

from coord.backend.connection import Connection, Outage
from coord.backend.journal import Cursor, Entry, Journal, Replay
from coord.backend.roster import Roster
from coord.local import redis_binary
from coord.state import StudyState

COORD = str(Path(sys.executable).with_name("coord"))
MARK = "COORD_RIG"
T = TypeVar("T")


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 90) -> T:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(Outage):
            if found := condition():
                return found
        time.sleep(0.05)
    raise TimeoutError(f"Waited {seconds:g} s for {what}.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def peak_memory(pid: int) -> int:
    """The most bytes that a process has had resident, as Linux records it. 0 once it has ended."""
    with suppress(OSError, TypeError):
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    return 0


class Capped(NamedTuple):
    status: int
    output: str
    peak_bytes: int
    seconds: float


class Machine:
    """A folder and a COORD_HOME. All that runs on it carries a mark in its environment."""

    def __init__(self, folder: Path, **env: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.mark = folder, uuid.uuid4().hex
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("COORD_")}
        # SPT_NOENV keeps Ray's process titles from overwriting the mark.
        self.env = {**inherited, "COORD_HOME": str(folder / "home"), "SPT_NOENV": "1", **env}
        self.env[MARK] = self.mark
        self.logs: dict[int, Path] = {}
        self._started: list[subprocess.Popen[bytes]] = []

    def run(self, *arguments: Any, status: int = 0, **env: str) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            [COORD, *map(str, arguments)],
            cwd=self.folder,
            env={**self.env, **env},
            capture_output=True,
            text=True,
            timeout=280,
            check=False,
        )
        if done.returncode != status or "Traceback" in done.stderr:
            raise AssertionError(f"coord {arguments} exited {done.returncode}:\n{done.stderr}")
        return done

    def json(self, *arguments: Any, status: int = 0) -> Any:
        return json.loads(self.run(*arguments, "--json", status=status).stdout)

    def capped(self, command: Sequence[Any], most_bytes: float, seconds: float) -> "Capped":
        """Run a command, and kill it if its resident memory or its time goes over a cap."""
        process, began, peak = self.spawn(command), time.monotonic(), 0
        while process.poll() is None:
            peak = max(peak, peak_memory(process.pid))
            if peak > most_bytes or time.monotonic() > began + seconds:
                process.kill()
            time.sleep(0.02)
        return Capped(process.returncode, self.log(process), peak, time.monotonic() - began)

    def write(self, study: dict[str, Any]) -> Path:
        path = self.folder / f"study-{uuid.uuid4().hex[:6]}.json"
        path.write_text(json.dumps(study))
        return path

    def spawn(self, command: Sequence[Any], **env: str) -> subprocess.Popen[bytes]:
        path = self.folder / f"{len(self._started)}.log"
        with path.open("wb") as log:
            process = subprocess.Popen(
                [*map(str, command)],
                cwd=self.folder,
                env={**self.env, **env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell's background job ignores Ctrl-C, and its children would too.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self.logs[process.pid] = path
        self._started.append(process)
        return process

    def log(self, process: subprocess.Popen[bytes]) -> str:
        return self.logs[process.pid].read_text()

    def processes(self) -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and process.environ().get(MARK) == self.mark:
                    found.append(process)
        return found

    def kill_all(self) -> None:
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.Error):
                    process.kill()
        for started in self._started:
            started.kill()
            started.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill_all()


class Fleet(Machine):
    def __init__(self, folder: Path, **env: str) -> None:
        super().__init__(folder, **env)
        self.port = free_port()
        self.redis_options: list[Any] = ["--bind", "127.0.0.1", "--port", self.port]
        self.use(f"redis://127.0.0.1:{self.port}/0")

    def use(self, url: str) -> None:
        self.env["COORD_REDIS_URL"] = url
        self.connection = Connection(url)
        self.journal, self.roster = Journal(self.connection), Roster(self.connection)

    def redis(self, folder: Path | None = None) -> subprocess.Popen[bytes]:
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        durable += ["--set-proc-title", "no"]  # A title would overwrite the mark.
        command = [redis_binary.ensure(), *self.redis_options, "--dir", folder or self.folder]
        command += durable
        process = self.spawn(command, LC_ALL="C")
        wait_for(lambda: self.journal.names() is not None, "Redis")
        return process

    def coordinator(self, *options: Any) -> subprocess.Popen[bytes]:
        return self.spawn([COORD, "coordinator", *options])

    def worker(self, *options: Any, **env: str) -> subprocess.Popen[bytes]:
        return self.spawn([COORD, "worker", *options], **env)

    def ready(self, worker: subprocess.Popen[bytes], seconds: float = 120) -> str:
        """Wait for a worker to join, and return its name."""

        def name() -> str | None:
            if worker.poll() is not None:
                raise AssertionError(f"The worker ended:\n{self.log(worker)}")
            return next((w.name for w in self.roster.workers() if w.pid == worker.pid), None)

        return wait_for(name, "a worker", seconds)

    def detach(self, study: dict[str, Any]) -> Replay:
        return Replay(self.json("submit", self.write(study), "--detach")["study"])

    def until(
        self, study: Replay, condition: Callable[[StudyState], T | None], seconds: float = 120
    ) -> T:
        what = f"study {study.state.signature} to meet the condition"
        return wait_for(lambda: condition(study.catch_up(self.journal)), what, seconds)

    def ended(self, study: Replay, seconds: float = 120) -> StudyState:
        self.until(study, lambda state: state.ended, seconds)
        return study.state

    def entries(self, study: str) -> list[Entry]:
        cursors, entries = {study: Cursor()}, list[Entry]()
        while page := self.journal.read(cursors).get(study):
            entries += page
        return entries
