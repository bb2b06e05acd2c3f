"""How much memory this process may take, so that too much is refused before it is tried."""

import ctypes
import os
import resource
from contextlib import suppress
from pathlib import Path

import psutil

from coord.base import environment
from coord.errors import NotEnoughMemory

_CGROUPS = (
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat", "rss"),
)


def available() -> float:
    """The bytes that are free under the machine's, the container's and the process's limits."""
    used = psutil.Process().memory_info()
    free = [float(psutil.virtual_memory().available)]
    if os.environ.get("COORD_MEMORY_GB"):
        free.append(environment.number("COORD_MEMORY_GB", 16) * 1e9 - used.rss)
    data = getattr(used, "data", used.rss)
    for kind, taken in (resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, data):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            free.append(limit - taken)
    for limit_file, usage_file, key in _CGROUPS:
        with suppress(OSError, ValueError, KeyError):
            usage = dict(line.split() for line in Path(usage_file).read_text().splitlines())
            free.append(int(Path(limit_file).read_text()) - int(usage[key]))
    return max(0, min(free))


def require(size: float, what: str, fix: str) -> None:
    if size > (free := available()):
        needs = f"{what} needs about {spelt(size)} of memory"
        raise NotEnoughMemory(f"{needs}, and {spelt(free)} is free. {fix}")


def return_free() -> None:
    """glibc keeps what was freed, so the next peak would come on top of it."""
    with suppress(AttributeError):  # Other C libraries have no such call.
        ctypes.CDLL(None).malloc_trim(0)


def spelt(size: float) -> str:
    for unit, scale in ("GB", 1e9), ("MB", 1e6), ("kB", 1e3):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size:.0f} bytes"
