"""A small process that cleans up after a worker, however the worker ends.

When its driver is killed, Ray's agents stay on, trying to tell the dead GCS about it.
"""

import os
import shutil
import subprocess
import sys
import uuid
from contextlib import suppress

import psutil

from coord.base import environment

MARK = "COORD_WORKER_MARK"


def start(scratch: str) -> subprocess.Popen[bytes]:
    """Mark all that this process starts from now on. The pipe's closing is the signal."""
    mark = uuid.uuid4().hex
    command = environment.python_command(__name__, mark, scratch)
    reaper = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    # Without SPT_NOENV, Ray's process titles overwrite the environment that holds the mark.
    os.environ.update({MARK: mark}, SPT_NOENV="1")
    return reaper


def _kill_marked(mark: str) -> bool:
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(MARK) == mark:
                process.kill()
                found = True
    return found


def main(mark: str, scratch: str) -> None:
    sys.stdin.read()
    while _kill_marked(mark):
        pass
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
