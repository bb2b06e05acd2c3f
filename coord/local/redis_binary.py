"""Find a Redis server, or install conda-forge's into the user's cache."""

import fcntl
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from coord.base import environment
from coord.errors import CoordError

INSTALLER = "coord.local.conda"


def _prefix() -> Path:
    return Path(platformdirs.user_cache_dir("coord")) / "redis"


def find() -> str | None:
    if on_path := shutil.which("redis-server") or shutil.which("valkey-server"):
        return on_path
    return str(_prefix() / "bin/redis-server") if (_prefix() / ".complete").exists() else None


def ensure() -> str:
    if binary := find():
        return binary
    prefix = _prefix()
    print(f"No redis-server on PATH: installing conda-forge's into {prefix}.", file=sys.stderr)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "redis.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not find():
                # In a process of its own: the caller may be inside an event loop, as in Jupyter.
                command = environment.python_command(INSTALLER, "redis-server", str(prefix))
                shutil.rmtree(prefix, ignore_errors=True)
                subprocess.run(command, check=True, capture_output=True, text=True, timeout=600)
                (prefix / ".complete").touch()
    except (OSError, subprocess.SubprocessError) as error:
        cause = (str(getattr(error, "stderr", None) or error)).strip().splitlines()[-1]
        raise CoordError(
            f"Could not install Redis: {cause}\n"
            "Install it with `sudo apt-get install redis-server` or `brew install redis`."
        ) from None
    return str(prefix / "bin/redis-server")


if __name__ == "__main__":
    print(ensure())
