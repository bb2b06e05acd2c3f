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

from coord.errors import CoordError, InputError

EARLY_SECONDS = 60  # A child that dies within this time has failed to start.
MOST_EARLY_DEATHS = 5  # In a row.
LOG_LINES_SHOWN = 8
KILL_SECONDS = 10

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def adopt_orphans() -> None:
    """Keep a dead child's descendants under this process, where `kill_descendants` finds them."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def kill_descendants(spare: Sequence[int] = ()) -> None:
    """Kill all below this process, but for the children in `spare` and their descendants."""
    deadline = time.monotonic() + KILL_SECONDS
    while time.monotonic() < deadline:
        children = [child for child in psutil.Process().children() if child.pid not in spare]
        if not children:
            return
        doomed = list(children)
        for child in children:
            with suppress(psutil.Error):
                doomed += child.children(recursive=True)
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(doomed, timeout=0.05)


class Child:
    """A command that runs with its output in `log`, and inherits the descriptors in `pass_fds`."""

    def __init__(
        self, command: list[str], log: Path, env: Mapping[str, str], pass_fds: Sequence[int] = ()
    ) -> None:
        self._command = command
        self._log = log
        self._env = env
        self._pass_fds = pass_fds
        self._early_deaths = 0
        log.write_bytes(b"")
        self._start()

    def _start(self) -> None:
        parent = os.getpid()

        def die_with_parent() -> None:
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() != parent:  # The parent died before that call.
                os._exit(1)

        self._began = time.monotonic()
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                stdout=log,
                stderr=log,
                env=self._env,
                pass_fds=self._pass_fds,
                preexec_fn=die_with_parent,
            )

    def is_dead(self) -> bool:
        return self.process.poll() is not None

    def restart(self) -> None:
        """Start the command again, or raise if it refused its input or keeps dying early.

        Each life is timed alone, since a Ray that cannot start takes half a minute to say so.
        """
        if time.monotonic() < self._began + EARLY_SECONDS:
            self._early_deaths += 1
        else:
            self._early_deaths = 0
        has_refused = self.process.returncode == InputError.exit_status
        if has_refused or self._early_deaths > MOST_EARLY_DEATHS:
            lines = self._log.read_text(errors="replace").splitlines()
            tail = "\n".join(lines[-LOG_LINES_SHOWN:])
            raise CoordError(f"The local {self._log.stem} cannot run. {self._log} ends:\n{tail}")
        self._start()
