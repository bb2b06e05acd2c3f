"""What coord takes from the environment and the machine."""

import json
import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import platformdirs

from coord.base import access
from coord.errors import InputError


def home() -> Path:
    path = os.environ.get("COORD_HOME") or platformdirs.user_data_dir("coord")
    return Path(path).expanduser().resolve()


def study_folders(key: str = "name") -> dict[str, str]:
    """For each study that has a folder here, that key of its summary or "". The newest is last."""
    found = []
    for path in (home() / "studies").glob("*/summary.json"):
        with suppress(OSError, ValueError, LookupError):
            name = json.loads(path.read_bytes())[key] or ""
            found.append((path.stat().st_mtime, path.parent.name, name))
    return {study: name for _, study, name in sorted(found)}


def redis_url() -> str | None:
    """The fleet's Redis, or None when coord runs its own."""
    url, password = os.environ.get("COORD_REDIS_URL"), os.environ.get("COORD_REDIS_PASSWORD")
    if url and password and "@" not in url:
        return url.replace("://", f"://:{quote(password, safe='')}@", 1)
    return url or None


def store_url() -> str:
    url = os.environ.get("COORD_STORE") or str(home() / "store")
    return url if "://" in url else str(Path(url).expanduser().resolve())


def store_endpoint() -> dict[str, str]:
    """The variables that decide which server a remote store's URL leads to."""
    if "://" not in store_url():
        return {}
    deciding = re.compile(r"(AWS|FSSPEC)_\w*(ENDPOINT|PROFILE|CONFIG)\w*")
    return {name: value for name, value in os.environ.items() if deciding.fullmatch(name)}


def number(name: str, default: float) -> float:
    text = os.environ.get(name)
    try:
        value = float(text) if text else default
    except ValueError:
        value = 0
    if not 0 < value < float("inf"):
        raise InputError(f"{name} is {text!r}. Set it to a number above 0, such as {default:g}.")
    return value


def lease_seconds() -> float:
    """How long a worker or coordinator may stay silent before another takes its work."""
    return number("COORD_LEASE_SECONDS", 8)


def nameserver(option: str | None = None) -> tuple[str, int | None]:
    """The host and port for the Pyro nameserver. With no port, it keeps the one that it had."""
    where = "--nameserver" if option else "COORD_NAMESERVER"
    text = option or os.environ.get(where) or "127.0.0.1"
    parts = re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9.-]*)(?::(\d{1,5}))?", text)
    if not parts or set(parts[1]) <= set("0.") or int(parts[2] or 0) > 65535:
        raise InputError(f"{where} is {text!r}. Write HOST or HOST:PORT, as workers reach it.")
    access.check_nameserver(where, parts[1])
    return parts[1], int(parts[2] or 0) or None


def usable_cores() -> int:
    """The cores that this process may use, under its CPU affinity and cgroup quota."""
    import joblib

    return int(joblib.cpu_count())


def scratch_folder() -> Path:
    """A new private folder with a short path, since a socket's is limited to 104 bytes."""
    base = tempfile.gettempdir()
    return Path(tempfile.mkdtemp(prefix="coord-", dir=base if len(base) <= 16 else "/tmp"))


def python_command(module: str, *arguments: str) -> list[str]:
    # -P: a `workers/` or `coordinator/` in the user's folder must not shadow ours.
    return [sys.executable, "-P", "-m", module, *arguments]
