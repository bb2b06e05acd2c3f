"""What a stack leaves if its supervisor and its reaper are killed together.

The supervisor locks a file that holds its processes' mark. So whoever gets that lock may end them.
"""

import fcntl
from contextlib import suppress
from pathlib import Path
from typing import IO

from coord.local import reaper

FILE = "stack.mark"


def claim(home: Path, mark: str) -> IO[str]:
    """End the last stack's orphans, and record this one's mark. Keep the file open."""
    file = (home / FILE).open("a+")
    fcntl.flock(file, fcntl.LOCK_EX)
    _end(file)
    file.write(mark)
    file.flush()
    return file


def end(home: Path) -> None:
    """It does nothing while the supervisor lives."""
    with suppress(OSError), (home / FILE).open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _end(file)


def _end(file: IO[str]) -> None:
    file.seek(0)
    if mark := file.read():
        reaper.sweep(mark)
    file.truncate(0)
