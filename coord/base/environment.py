"""What coord takes from the environment and the machine."""

import getpass
import json
import math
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

_ENDPOINT_VARIABLE = re.compile(r"(AWS|FSSPEC)_\w*(ENDPOINT|PROFILE|CONFIG)\w*")
_HOST_AND_PORT = re.compile(r"(?P<host>[A-Za-z0-9][A-Za-z0-9.-]*)(?::(?P<port>\d{1,5}))?")
_HIGHEST_PORT = 65535
_LONGEST_TEMPORARY_FOLDER = 16  # Characters.


def home() -> Path:
    path = os.environ.get("COORD_HOME") or platformdirs.user_data_dir("coord")
    return Path(path).expanduser().resolve()


def study_folders(key: str = "name") -> dict[str, str]:
    """Return that key of the summary, or "", for each study with a folder here, the newest last."""
    summaries = []
    for path in (home() / "studies").glob("*/summary.json"):
        with suppress(OSError, ValueError, LookupError):
            value = json.loads(path.read_bytes())[key] or ""
            summaries.append((path.stat().st_mtime, path.parent.name, value))
    return {study: value for _, study, value in sorted(summaries)}


def redis_url() -> str | None:
    """Return the URL of the fleet's Redis, or None when coord runs its own."""
    url = os.environ.get("COORD_REDIS_URL")
    password = os.environ.get("COORD_REDIS_PASSWORD")
    if url and password and "@" not in url:
        return url.replace("://", f"://:{quote(password, safe='')}@", 1)
    return url or None


def store_url() -> str:
    url = os.environ.get("COORD_STORE") or str(home() / "store")
    return url if "://" in url else str(Path(url).expanduser().resolve())


def store_endpoint() -> dict[str, str]:
    """Return the variables that decide which server a remote store's URL leads to."""
    if "://" not in store_url():
        return {}
    return {name: value for name, value in os.environ.items() if _ENDPOINT_VARIABLE.fullmatch(name)}


def number(name: str, default: float) -> float:
    """Return a variable that must be a finite number above 0."""
    text = os.environ.get(name)
    try:
        value = float(text) if text else default
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise InputError(f"{name} is {text!r}. Set it to a number above 0, such as {default:g}.")
    return value


def lease_seconds() -> float:
    """Return how long a worker or coordinator may stay silent before another takes its work."""
    return number("COORD_LEASE_SECONDS", 8)


def nameserver(option: str | None = None) -> tuple[str, int | None]:
    """Return the host and port for the Pyro nameserver. With no port, it keeps the one it had."""
    where = "--nameserver" if option else "COORD_NAMESERVER"
    text = option or os.environ.get(where) or "127.0.0.1"
    address = _HOST_AND_PORT.fullmatch(text)
    if address:
        host = address["host"]
        port = int(address["port"] or 0)
        is_wildcard = not host.strip("0.")  # No worker can reach 0.0.0.0.
        if not is_wildcard and port <= _HIGHEST_PORT:
            access.check_nameserver(where, host)
            return host, port or None
    raise InputError(f"{where} is {text!r}. Write HOST or HOST:PORT, as workers reach it.")


def user() -> str:
    """Return the owner of the studies that name none."""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return os.environ.get("COORD_OWNER") or getpass.getuser()
    return str(os.getuid())


def usable_cores() -> int:
    """Return how many cores this process may use, under its CPU affinity and cgroup quota."""
    import joblib

    return int(joblib.cpu_count())


def scratch_folder() -> Path:
    """Make a private folder with a short path, since a socket's is limited to 104 bytes."""
    parent = tempfile.gettempdir()
    if len(parent) > _LONGEST_TEMPORARY_FOLDER:
        parent = "/tmp"
    return Path(tempfile.mkdtemp(prefix="coord-", dir=parent))


def python_command(module: str, *arguments: str) -> list[str]:
    # -P: a `workers/` or `coordinator/` in the user's folder must not shadow ours.
    return [sys.executable, "-P", "-m", module, *arguments]
