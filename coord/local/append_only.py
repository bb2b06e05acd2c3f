"""Get the local Redis started when its append-only files are damaged or gone.

Redis keeps a base file, numbered logs of the commands since, and a manifest that lists them.
Nothing here deletes any. Whatever Redis then lacks, `restoring` brings back from the study folders.
"""

import codecs
import re
import shutil
import time
from pathlib import Path

FILES = "appendonlydir"
MANIFEST = "appendonly.aof.manifest"
SINGLE_FILE = "appendonly.aof"  # All that a Redis before version 7 wrote.
BEHIND = "behind"  # While this file exists, Redis may lack studies that have a folder.
BLOCK_BYTES = 2**20
ZEROS = bytes(4)
# What Redis logs about files that it cannot understand. A full disk or a permission is no damage.
REFUSAL = re.compile(
    "Bad file format|Unexpected end of file|Unknown command|MANIFEST FILE ERROR|"
    "AOF file .*(doesn't exist|No such file)|truncated file is not the last|Error reading the RDB"
)
NEWER_REDIS = "Can't handle RDB format version"


def mend(folder: Path, has_run: bool) -> str:
    """Cut off or set aside what Redis would refuse or misread.

    Return what was done, in words for the user, or "" if nothing was. `has_run` says whether a
    Redis has run here before, so that there should be files.
    """
    files = [*folder.glob(SINGLE_FILE), *folder.glob(f"{FILES}/appendonly.aof.*.*.*")]
    if all(path.stat().st_size == 0 for path in files):
        if has_run:
            (folder / BEHIND).touch()
        return ""
    if (folder / FILES).is_dir() and not (folder / FILES / MANIFEST).exists():
        return set_aside(folder)  # Redis would start empty, and write over them.

    # Only the last log can be cut short: the commands of a later one would build on what is lost.
    logs = folder.glob(f"{FILES}/*.incr.aof")
    last_log = max(logs, key=_sequence_number, default=folder / SINGLE_FILE)
    earlier = [path for path in files if path.suffix == ".aof" and path != last_log]
    if any(_sound_bytes(path) < path.stat().st_size for path in earlier):
        return set_aside(folder)
    if not last_log.exists():
        return ""
    return _cut_at_damage(folder, last_log)


def is_refused(log: str) -> bool:
    """Return whether this is the log of a Redis that stopped at a damaged file."""
    return bool(REFUSAL.search(log)) and NEWER_REDIS not in log


def set_aside(folder: Path) -> str:
    """Move all of the files away, so that Redis starts empty. Return that in words for the user."""
    (folder / BEHIND).touch()
    destination = folder / f"{FILES}.damaged-{time.time_ns()}"
    if (folder / FILES).exists():
        (folder / FILES).rename(destination)
    if (folder / SINGLE_FILE).exists():
        destination.mkdir(exist_ok=True)
        (folder / SINGLE_FILE).rename(destination / SINGLE_FILE)
    return (
        f"The local Redis's append-only files were damaged, and are set aside in {destination}. "
        "A study that has no folder must be submitted again."
    )


def _cut_at_damage(folder: Path, log: Path) -> str:
    """Keep the commands before any damage. Redis itself drops one that is left unfinished."""
    size = log.stat().st_size
    end = _sound_bytes(log)
    if end == size:
        return ""
    (folder / BEHIND).touch()
    copy = shutil.copyfile(log, folder / f"{log.name}.damaged-{time.time_ns()}")
    with log.open("r+b") as file:
        file.seek(end)
        tail = file.read()
        file.truncate(end)
    if tail.strip(b"\0"):
        damage = f"was damaged after byte {end:,} of {size:,}, and the rest was cut off"
    else:
        damage = f"ended in {size - end:,} zero bytes, which were cut off"
    return (
        f"{log} {damage}. Work that was recorded only there is done again. "
        f"The file as it was is set aside as {copy}."
    )


def _sound_bytes(path: Path) -> int:
    """Return how many bytes come before any damage.

    All that coord sends to Redis is lines of UTF-8, so anything else is damage. Redis checks no
    value, and would load an event with zeros inside it.
    """
    decoder = codecs.getincrementaldecoder("utf-8")()
    block_start = 0
    end_of_last_line = 0
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            text = block.partition(ZEROS)[0]
            carried, _ = decoder.getstate()  # The start of a character that the last block cut.
            try:
                decoder.decode(text)
            except UnicodeDecodeError as error:
                return block_start - len(carried) + error.start
            if text != block:
                return block_start + len(text)
            if b"\n" in text:
                end_of_last_line = block_start + text.rindex(b"\n") + 1
            block_start += len(block)
    return end_of_last_line


def _sequence_number(log: Path) -> int:
    """Return N from the name appendonly.aof.N.incr.aof."""
    return int(log.name.split(".")[2])
