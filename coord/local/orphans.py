"""End what a stack leaves if its supervisor and its reaper are killed together.

The supervisor locks a file that holds its processes' mark. So whoever gets that lock may end them.
"""

import fcntl
from contextlib import suppress
from pathlib import Path
from typing import IO

from coord.local import reaper

FILE = "stack.mark"


def claim(home: Path, mark: str) -> IO[str]:
    """End the last stack's orphans, and record this stack's mark.

    Return the locked file, which the caller must keep open.
    """
    file = (home / FILE).open("a+")
    fcntl.flock(file, fcntl.LOCK_EX)
    _sweep_recorded_mark(file)
    file.write(mark)
    file.flush()
    return file


def end(home: Path) -> None:
    """End the last stack's orphans, unless its supervisor is alive."""
    with suppress(OSError), (home / FILE).open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _sweep_recorded_mark(file)


def _sweep_recorded_mark(file: IO[str]) -> None:
    file.seek(0)
    mark = file.read()
    if mark:
        reaper.sweep(mark)
    file.truncate(0)
