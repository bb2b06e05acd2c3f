"""Find a Redis server, or install conda-forge's into the user's cache."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from coord.base import environment, progress
from coord.errors import CoordError

INSTALLER = "coord.local.conda"
PROGRAMS = ("redis-server", "valkey-server")
OLDEST = 7  # The oldest major version that will do.
BINARY = "bin/redis-server"
COMPLETE = ".complete"  # This file marks an installation that ran to its end.
VERSION_SECONDS = 20
INSTALL_SECONDS = 600


def find() -> str | None:
    """Return the first recent server on PATH, or else the one in the cache, if it is there."""
    for program in PROGRAMS:
        for folder in os.get_exec_path():
            binary = shutil.which(program, path=folder)
            if binary and _is_recent(binary):
                return binary
    if (_prefix() / COMPLETE).exists():
        return str(_prefix() / BINARY)
    return None


def ensure() -> str:
    """Return the path of a server, and first install one if there is none."""
    binary = find()
    if binary:
        return binary
    prefix = _prefix()
    lack = f"No redis-server of version {OLDEST} or later is on PATH"
    print(f"{lack}: installing conda-forge's into {prefix}.", file=sys.stderr)
    try:
        _install(prefix)
    except (OSError, subprocess.SubprocessError) as error:
        output = str(getattr(error, "stderr", None) or error)
        cause = output.strip().splitlines()[-1]
        raise CoordError(
            f"Could not install Redis: {cause}\n"
            f"Put Redis {OLDEST} or later on PATH: `sudo apt-get install redis-server` from Debian "
            "12 and Ubuntu 24.04 on, or `brew install redis`."
        ) from None
    return str(prefix / BINARY)


def _prefix() -> Path:
    return Path(platformdirs.user_cache_dir("coord")) / "redis"


def _is_recent(binary: str) -> bool:
    try:
        answer = subprocess.run([binary, "--version"], capture_output=True, timeout=VERSION_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return False
    majors = re.findall(rb"\bv=(\d+)\.", answer.stdout)
    return any(int(major) >= OLDEST for major in majors)


def _install(prefix: Path) -> None:
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "redis.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if find():
            return  # Another process installed it while this one waited for the lock.
        shutil.rmtree(prefix, ignore_errors=True)
        # In a process of its own: the caller may be inside an event loop, as in Jupyter.
        command = environment.python_command(INSTALLER, "redis-server", str(prefix))
        with progress.step("Installing Redis"):
            subprocess.run(
                command, check=True, capture_output=True, text=True, timeout=INSTALL_SECONDS
            )
        (prefix / COMPLETE).touch()


if __name__ == "__main__":
    print(ensure())
