"""A small process that cleans up after its parent, however that ends and on any system.

Only Linux can end a process with its parent. And when their driver is killed, Ray's agents stay
on, trying to tell the dead GCS about it.
"""

import os
import shutil
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from coord.base import environment

MARK = "COORD_WORKER_MARK"  # This variable has a word for each ancestor that has a reaper.


def start(scratch: Path | None = None, mark: str | None = None) -> subprocess.Popen[bytes]:
    """Start a reaper, and mark all that this process starts from now on.

    The reaper waits on a pipe, which closes when this process ends. It then kills the marked
    processes and removes `scratch`.
    """
    mark = mark or uuid.uuid4().hex
    outer_marks = [word for word in os.environ.get(MARK, "").split() if word != mark]
    arguments = [mark, str(scratch)] if scratch else [mark]
    reaper = subprocess.Popen(
        environment.python_command(__name__, *arguments),
        stdin=subprocess.PIPE,
        env={**os.environ, MARK: " ".join(outer_marks)},
        start_new_session=True,
    )
    os.environ[MARK] = " ".join([*outer_marks, mark])
    os.environ["SPT_NOENV"] = (
        "1"  # Or Ray's process titles overwrite the environment, and the mark.
    )
    return reaper


def sweep(mark: str) -> None:
    """Kill every other process that has this mark, and any that they start meanwhile."""
    while _kill_marked(mark):
        pass


def _kill_marked(mark: str) -> int:
    """Go through the machine's processes once, and return how many were killed."""
    killed = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and mark in process.environ().get(MARK, "").split():
                process.kill()
                killed += 1
    return killed


def main(mark: str, scratch: str | None = None) -> None:
    sys.stdin.read()
    sweep(mark)
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
