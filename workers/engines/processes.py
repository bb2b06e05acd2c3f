"""Run a user's program, with no shell, in a process group of its own."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from coord.errors import CoordError, quoted
from workers import cluster
from workers.assignment import Assignment, Orders

STDOUT, STDERR = "stdout.log", "stderr.log"
POLL_SECONDS = 0.02
TERM_SECONDS = 2  # Between SIGTERM and SIGKILL.

_DESCRIPTORS = {STDOUT: 1, STDERR: 2}


class Failed(CoordError):
    """The program gave no result."""


def working_folder(task: Assignment) -> Path:
    return Path(next(filter(os.path.isdir, task.code_folders), task.scratch))


class Programs:
    """Runs one job's programs, which print to files in its folder."""

    def __init__(self, task: Assignment, orders: Orders) -> None:
        self._task, self._orders, self._folder = task, orders, Path(task.scratch)
        self._echoed = dict.fromkeys(_DESCRIPTORS, 0)  # The bytes of each file.
        self.cpu_seconds = 0.0

    def run(self, arguments: list[str], output: str) -> None:
        """Run a program to its end, with its stdout in the file `output`."""
        program = quoted(arguments[0])
        process = self._start(arguments, output)
        try:
            status = self._wait(process)
        finally:
            _end_group(process)
            self._echo()
        if status is None:
            raise Failed(f"{program} was ended.")
        if status > 0:
            raise Failed(f"{program} exited with {status}.")
        if status < 0:
            raise Failed(f"{program} was killed by signal {-status}.")

    def _start(self, arguments: list[str], output: str) -> subprocess.Popen[bytes]:
        task, environment = self._task, cluster.users_environment()
        environment["CUDA_VISIBLE_DEVICES"] = task.device or ""
        environment.setdefault("PYTHONUNBUFFERED", "1")  # So that its lines come as it prints them.
        with (
            (self._folder / output).open("ab") as stdout,
            (self._folder / STDERR).open("ab") as stderr,
        ):
            try:
                return subprocess.Popen(
                    arguments,
                    cwd=working_folder(task),
                    env=environment,
                    stdin=None if task.in_foreground else subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            except OSError as error:
                raise Failed(
                    f"Cannot run {quoted(arguments[0])}: {error.strerror}. Install it on the "
                    "worker, or give its path from the study file's folder."
                ) from None

    def _wait(self, process: subprocess.Popen[bytes]) -> int | None:
        """Return the exit status, or None if the job is killed first."""
        while True:
            has_ended, status, usage = os.wait4(process.pid, os.WNOHANG)
            if has_ended:
                self.cpu_seconds += usage.ru_utime + usage.ru_stime
                process.returncode = os.waitstatus_to_exitcode(status)
                return process.returncode
            if self._orders.is_killed:
                return None
            self._echo()
            time.sleep(POLL_SECONDS)

    def _echo(self) -> None:
        """In the foreground, copy what is new in the files to the terminal."""
        if not self._task.in_foreground:
            return
        for name, descriptor in _DESCRIPTORS.items():
            with suppress(OSError), (self._folder / name).open("rb") as file:
                file.seek(self._echoed[name])
                self._echoed[name] += os.write(descriptor, file.read())


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """End all that a program started, also after a clean exit."""
    strays = []
    if process.poll() is None:
        with suppress(psutil.Error):  # Those that left the group are still its descendants.
            strays = psutil.Process(process.pid).children(recursive=True)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(TERM_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    for stray in strays:
        with suppress(psutil.Error):
            stray.kill()
    # The worker adopts orphans, so it has to bury them.
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-process.pid, 0)
    psutil.wait_procs(strays, timeout=TERM_SECONDS)
