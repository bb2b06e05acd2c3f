"""The rig, with client commands run in this process.

Starting Python for each would be half of the suite's time. Redis, the coordinator and the workers
are real processes all the same.
"""

import logging
import os
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

from coord import cli
from tests.support import rig
from workers.service import Options, describe

HIDING_PYTORCH = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *more: None if name == "torch" else find(name, *more)
"""


def call(*arguments, stdin=None):
    """Return what `coord ARGUMENTS` would print and exit with."""
    words = ["coord", *map(str, arguments)]
    status = 0
    with CliRunner().isolation(input=stdin) as (out, err, _), mock.patch.object(sys, "argv", words):
        warnings = logging.StreamHandler(sys.stderr)
        warnings.setLevel(logging.WARNING)
        logging.getLogger("coord").addHandler(warnings)
        try:
            cli.main()
        except SystemExit as exit:
            status = exit.code
        finally:
            logging.getLogger("coord").removeHandler(warnings)
        sys.stdout.flush()
        sys.stderr.flush()
        return subprocess.CompletedProcess(
            words, status, out.getvalue().decode(), err.getvalue().decode()
        )


class Machine(rig.Machine):
    @property
    def home(self):
        return Path(self.env["COORD_HOME"])

    def run(self, *arguments, status=0, apart=False, stdin=None, **env):
        """Run a command and check its status. With `apart`, it gets a process of its own."""
        if apart:
            return super().run(*arguments, status=status, **env)
        with mock.patch.dict(os.environ, self.env | env, clear=True), chdir(self.folder):
            done = call(*arguments, stdin=stdin)
        assert done.returncode == status, f"{done.args} exited {done.returncode}:\n{done.stderr}"
        return done


class Fleet(Machine, rig.Fleet):
    pass


def without_pytorch(folder):
    """Return the environment of a plain install, whose blends have no networks and end sooner."""
    (plain := folder / "plain").mkdir()
    (plain / "sitecustomize.py").write_text(HIDING_PYTORCH)
    return {"PYTHONPATH": str(plain)}


@contextmanager
def small_disk(folder, megabytes):
    """Mount a small disk on a new folder. Whatever uses it must end before the block does."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if os.geteuid() or subprocess.run(mount, check=False).returncode:
        pytest.skip("mounting a small disk needs root on Linux")
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


def echo_study(tag, trials=2, script='echo "loss=$1"', **keys):
    """Return a study of a shell command, which needs no actor. `tag` sets its signature apart."""
    return {
        "trial": {"command": ["sh", "-c", script, "sh", "{{ params.x }}", "{{ params.tag }}"]},
        "params": {"tag": str(tag)},
        "space": {"x": {"type": "int", "low": 1, "high": 9}},
        "search": {"algorithm": "grid", "points": 9},
        "stop": {"trials": trials},
    } | keys


@contextmanager
def idle_worker(roster, pool):
    """Put a worker on the roster that reads no message, so that its pool's queue keeps them."""
    worker = describe(Options(pool=pool, slots=1, allow_code=True), cores=1, gpus=0)
    roster.announce(worker, 60)
    try:
        yield
    finally:
        roster.leave(worker)
