"""Mend Redis's append-only file after a power cut, which can leave zeros at its end."""

import shutil
import time
from pathlib import Path

BLOCK = 2**16


def mend(folder: Path) -> str:
    """What was done, if anything. Redis itself drops a command that the cut leaves unfinished."""
    notes = []
    for path in *folder.glob("appendonly.aof"), *folder.glob("appendonlydir/*.incr.aof"):
        size = path.stat().st_size
        if (end := _end(path, size)) < size:
            copy = shutil.copyfile(path, folder / f"{path.name}.damaged-{time.time_ns()}")
            with path.open("r+b") as file:
                file.truncate(end)
            notes.append(
                f"{path} ended in {size - end:,} zero bytes, which were cut off. The work that "
                f"they recorded is done again. The file as it was is {copy}."
            )
    return " ".join(notes)


def _end(path: Path, size: int) -> int:
    """A whole command ends in a line break."""
    with path.open("rb") as file:
        for start in reversed(range(0, size, BLOCK)):
            file.seek(start)
            if kept := file.read(BLOCK).rstrip(b"\0"):
                return start + len(kept)
    return 0
