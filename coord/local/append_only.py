"""Get the local Redis started when its append-only files are damaged or gone.

Nothing is deleted. Whatever Redis then lacks, `restoring` brings back from the study folders.
"""

import codecs
import re
import shutil
import time
from pathlib import Path

FILES = "appendonlydir"
BEHIND = "behind"  # While this file exists, Redis may lack studies that have a folder.
BLOCK = 2**20
ZEROS = bytes(4)
# What Redis logs about files that it cannot understand. A full disk or a permission is no damage.
REFUSAL = re.compile(
    "Bad file format|Unexpected end of file|Unknown command|MANIFEST FILE ERROR|"
    "AOF file .*(doesn't exist|No such file)|truncated file is not the last|Error reading the RDB"
)
NEWER_REDIS = "Can't handle RDB format version"


def mend(folder: Path, has_run: bool) -> str:
    """Cut off or set aside what Redis would refuse or misread, and say what was done."""
    files = [*folder.glob("appendonly.aof"), *folder.glob(f"{FILES}/appendonly.aof.*.*.*")]
    if not any(path.stat().st_size for path in files):
        if has_run:
            (folder / BEHIND).touch()
        return ""
    if (folder / FILES).is_dir() and not (folder / FILES / "appendonly.aof.manifest").exists():
        return set_aside(folder)  # Redis would start empty, and write over them.
    logs = sorted(folder.glob(f"{FILES}/*.incr.aof"), key=_number)
    last = logs[-1] if logs else folder / "appendonly.aof"
    texts = [path for path in files if path.suffix == ".aof"]
    if any(_sound_bytes(path) < path.stat().st_size for path in texts if path != last):
        return set_aside(folder)
    return _cut(folder, last) if last.exists() else ""


def is_refused(log: str) -> bool:
    """Whether this log is of a Redis that stopped at a damaged file."""
    return bool(REFUSAL.search(log)) and NEWER_REDIS not in log


def set_aside(folder: Path) -> str:
    """Move all of the files away, so that Redis starts empty, and say so."""
    (folder / BEHIND).touch()
    kept = folder / f"{FILES}.damaged-{time.time_ns()}"
    if (folder / FILES).exists():
        (folder / FILES).rename(kept)
    for single in folder.glob("appendonly.aof"):  # From before Redis 7.
        kept.mkdir(exist_ok=True)
        single.rename(kept / single.name)
    return (
        f"The local Redis's append-only files were damaged, and are set aside in {kept}. "
        "A study that has no folder must be submitted again."
    )


def _cut(folder: Path, path: Path) -> str:
    """Keep the commands before the damage. Redis itself drops one that is left unfinished."""
    size, end = path.stat().st_size, _sound_bytes(path)
    if end == size:
        return ""
    (folder / BEHIND).touch()
    copy = shutil.copyfile(path, folder / f"{path.name}.damaged-{time.time_ns()}")
    with path.open("r+b") as file:
        file.seek(end)
        tail = file.read()
        file.truncate(end)
    if tail.strip(b"\0"):
        what = f"was damaged after byte {end:,} of {size:,}, and the rest was cut off"
    else:
        what = f"ended in {size - end:,} zero bytes, which were cut off"
    return (
        f"{path} {what}. Work that was recorded only there is done again. "
        f"The file as it was is set aside as {copy}."
    )


def _sound_bytes(path: Path) -> int:
    """How many bytes come before any damage. All that coord sends to Redis is lines of UTF-8.

    Redis checks no value, so it would load an event with zeros inside it.
    """
    decoder = codecs.getincrementaldecoder("utf-8")()
    read = sound = 0
    with path.open("rb") as file:
        while block := file.read(BLOCK):
            text = block.partition(ZEROS)[0]
            try:
                decoder.decode(text)
            except UnicodeDecodeError as error:
                text = text[: error.start]
            if text != block:
                return read + len(text)
            if b"\n" in text:
                sound = read + text.rindex(b"\n") + 1
            read += len(block)
    return sound


def _number(path: Path) -> int:
    return int(path.name.split(".")[2])
