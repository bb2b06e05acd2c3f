"""How much memory this process may take, so that too much is refused before it is tried."""

import ctypes
import os
import resource
from contextlib import suppress
from pathlib import Path

import psutil

from coord.base import environment
from coord.errors import NotEnoughMemory

# For cgroups v2 and v1: the file of the limit, that of the usage, and its key for what is no cache.
_CGROUPS = (
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat", "rss"),
)


def available() -> float:
    """Return the bytes that are free under the machine's, the container's and our own limits."""
    machine = float(psutil.virtual_memory().available)
    return max(0, min([machine, *_free_in_process(), *_free_in_container()]))


def _free_in_process() -> list[float]:
    """Return what is left under each limit that is set on this process."""
    usage = psutil.Process().memory_info()
    free = []
    if os.environ.get("COORD_MEMORY_GB"):
        free.append(environment.number("COORD_MEMORY_GB", 16) * 1e9 - usage.rss)
    data = getattr(usage, "data", usage.rss)  # Only Linux reports it.
    for kind, used in (resource.RLIMIT_AS, usage.vms), (resource.RLIMIT_DATA, data):
        limit, _ = resource.getrlimit(kind)
        if limit != resource.RLIM_INFINITY:
            free.append(limit - used)
    return free


def _free_in_container() -> list[float]:
    """Return what is left under each cgroup limit that is set."""
    free: list[float] = []
    for limit_file, usage_file, key in _CGROUPS:
        with suppress(OSError, ValueError, KeyError):
            usage = dict(line.split() for line in Path(usage_file).read_text().splitlines())
            free.append(int(Path(limit_file).read_text()) - int(usage[key]))
    return free


def require(size: float, what: str, fix: str) -> None:
    """Raise NotEnoughMemory unless `size` bytes are free."""
    free = available()
    if size > free:
        raise NotEnoughMemory(
            f"{what} needs about {spelt(size)} of memory, and {spelt(free)} is free. {fix}"
        )


def return_free() -> None:
    """Give freed memory back. glibc keeps it, so the next peak would come on top of it."""
    with suppress(AttributeError):  # Other C libraries have no such call.
        ctypes.CDLL(None).malloc_trim(0)


def spelt(size: float) -> str:
    """Return a number of bytes for people to read, such as "1.5 GB"."""
    for unit, scale in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size:.0f} bytes"
