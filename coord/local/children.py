"""Processes that restart when they die. On Linux they end with their parent: see also `reaper`."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from coord.errors import CoordError

MOST_RESTARTS_A_MINUTE = 5
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def adopt_orphans() -> None:
    """Keep a dead child's descendants under this process, where `kill_descendants` finds them."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def kill_descendants(spare: Sequence[int] = ()) -> None:
    """Kill all below this process, but for the children in `spare` and their descendants."""
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline:
        doomed = [child for child in psutil.Process().children() if child.pid not in spare]
        if not doomed:
            return
        for child in list(doomed):
            with suppress(psutil.Error):
                doomed += child.children(recursive=True)
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(doomed, timeout=0.05)


class Child:
    def __init__(
        self, command: list[str], log: Path, env: Mapping[str, str], keep: Sequence[int] = ()
    ) -> None:
        self._command, self._log, self._env, self._keep = command, log, env, keep
        self._early_deaths = 0  # In a row.
        log.write_bytes(b"")
        self.process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        parent, self._began = os.getpid(), time.monotonic()

        def die_with_parent() -> None:
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() != parent:
                os._exit(1)

        with self._log.open("ab") as log:
            return subprocess.Popen(
                self._command,
                stdout=log,
                stderr=log,
                env=self._env,
                pass_fds=self._keep,
                preexec_fn=die_with_parent,
            )

    def is_dead(self) -> bool:
        return self.process.poll() is not None

    def restart(self) -> None:
        """Each life is timed alone: a Ray that cannot start takes half a minute to say so."""
        is_early = time.monotonic() < self._began + 60
        self._early_deaths = self._early_deaths + 1 if is_early else 0
        if self._early_deaths > MOST_RESTARTS_A_MINUTE or self.process.returncode == 2:
            tail = "\n".join(self._log.read_text(errors="replace").splitlines()[-8:])
            raise CoordError(f"The local {self._log.stem} cannot run. {self._log} ends:\n{tail}")
        self.process = self._start()
