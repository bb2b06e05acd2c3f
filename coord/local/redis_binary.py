"""Find a Redis server, or install conda-forge's into the user's cache."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import platformdirs

from coord.base import environment, progress
from coord.errors import CoordError

INSTALLER = "coord.local.conda"
OLDEST = 7


def _prefix() -> Path:
    return Path(platformdirs.user_cache_dir("coord")) / "redis"


def _is_recent(binary: str) -> bool:
    with suppress(OSError, subprocess.SubprocessError):
        said = subprocess.run([binary, "--version"], capture_output=True, timeout=20).stdout
        return any(int(major) >= OLDEST for major in re.findall(rb"\bv=(\d+)\.", said))
    return False


def find() -> str | None:
    for name in "redis-server", "valkey-server":
        for folder in os.get_exec_path():
            if (binary := shutil.which(name, path=folder)) and _is_recent(binary):
                return binary
    return str(_prefix() / "bin/redis-server") if (_prefix() / ".complete").exists() else None


def ensure() -> str:
    if binary := find():
        return binary
    prefix = _prefix()
    lacking = f"No redis-server of version {OLDEST} or later is on PATH"
    print(f"{lacking}: installing conda-forge's into {prefix}.", file=sys.stderr)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "redis.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not find():
                # In a process of its own: the caller may be inside an event loop, as in Jupyter.
                command = environment.python_command(INSTALLER, "redis-server", str(prefix))
                shutil.rmtree(prefix, ignore_errors=True)
                with progress.step("Installing Redis"):
                    subprocess.run(command, check=True, capture_output=True, text=True, timeout=600)
                (prefix / ".complete").touch()
    except (OSError, subprocess.SubprocessError) as error:
        cause = (str(getattr(error, "stderr", None) or error)).strip().splitlines()[-1]
        raise CoordError(
            f"Could not install Redis: {cause}\n"
            f"Put Redis {OLDEST} or later on PATH: `sudo apt-get install redis-server` from Debian "
            "12 and Ubuntu 24.04 on, or `brew install redis`."
        ) from None
    return str(prefix / "bin/redis-server")


if __name__ == "__main__":
    print(ensure())
