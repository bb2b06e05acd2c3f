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

import psutil

from coord.base import environment

MARK = "COORD_WORKER_MARK"  # A word for each ancestor that has a reaper.


def start(scratch: str, mark: str = "") -> subprocess.Popen[bytes]:
    """Mark all that this process starts from now on. The pipe's closing is the signal."""
    mark, marks = mark or uuid.uuid4().hex, os.environ.get(MARK, "").split()
    others = " ".join(one for one in marks if one != mark)
    reaper = subprocess.Popen(
        environment.python_command(__name__, mark, scratch),
        stdin=subprocess.PIPE,
        env={**os.environ, MARK: others},
        start_new_session=True,
    )
    # Without SPT_NOENV, Ray's process titles overwrite the environment that holds the mark.
    os.environ.update({MARK: f"{others} {mark}"}, SPT_NOENV="1")
    return reaper


def sweep(mark: str) -> None:
    """Kill every other process that has this mark."""
    found = True
    while found:
        found = False
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != os.getpid() and mark in process.environ().get(MARK, "").split():
                    process.kill()
                    found = True


def main(mark: str, scratch: str) -> None:
    sys.stdin.read()
    sweep(mark)
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
