"""What a newcomer's first `submit` shows and needs."""

import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from coord.local import head_start
from tests.support import samples
from tests.support.rig import COORD
from tests.support.studio import BOOSTED

pytestmark = pytest.mark.stack


@pytest.mark.versions
@pytest.mark.parametrize("booster", BOOSTED)
def test_each_booster_ends_with_the_command_that_predicts(warm, tables, booster):
    data = tables["binary"]
    study = {"data": data, "model": booster, "search": {"max_budget": 40}, "stop": {"trials": 2}}
    done = warm.run("submit", warm.write(study))
    label, program, *arguments = shlex.split(done.stdout.splitlines()[-1])
    assert (label, Path(program).name, arguments[0]) == ("next", "coord", "predict")
    pd.read_csv(data["valid"]).to_csv("new.csv", index=False)
    warm.run(*arguments)
    best = warm.json("info", arguments[1])["best"]["value"]
    assert samples.loss(Path("predictions.csv"), data["valid"]) == pytest.approx(best, abs=1e-6)


def test_terminal_gets_a_spinner_the_best_score_and_the_time_left(warm, tables):
    file = warm.write({"data": tables["regression"], "stop": {"seconds": 60}})
    wanted = "\u280b", "Getting ready", " s left", "best rmse", "untuned", "\u2501"
    ours, theirs = pty.openpty()
    env = warm.env | {"TERM": "xterm", "COLUMNS": "100"}
    process, shown = subprocess.Popen([COORD, "submit", file], stderr=theirs, env=env), b""
    os.close(theirs)
    with suppress(OSError), open(ours, "rb", buffering=0) as screen:
        while more := screen.read(4096):
            shown += more
            if wanted and all(words.encode() in shown for words in wanted):
                wanted = ()
                warm.run("cancel", file)
    assert not wanted and process.wait() == 1  # It was cancelled.
    assert shown.rfind(b"\x1b[?25h") > shown.rfind(b"\x1b[?25l")  # The cursor is back.


def test_refusal_of_a_large_table_stops_the_stack_that_started_meanwhile(machine):
    (machine.folder / "t.csv").write_text("x,y\n" + "1.5,0\n" * (head_start.LARGE_BYTES // 5))
    file = machine.write({"data": {"train": "t.csv", "label": "z"}})
    assert 'no column "z"' in machine.run("submit", file, status=2, apart=True).stderr
    assert (machine.folder / "home/logs/worker.log").exists() and not machine.processes()


@pytest.mark.parametrize("when", ["its library loads", "it is imported"])
def test_missing_openmp_gives_the_command_that_installs_it(machine, tables, when):
    fails = "raise OSError('Library not loaded: @rpath/libomp.dylib')"
    if when == "it is imported":
        (machine.folder / "lightgbm.py").write_text(fails)
    else:
        patch = f"def load(self, name, *_, **__):\n if 'lightgbm' in str(name): {fails}\n"
        patch += " real(self, name, *_, **__)\nimport ctypes\nreal = ctypes.CDLL.__init__\n"
        (machine.folder / "sitecustomize.py").write_text(patch + "ctypes.CDLL.__init__ = load")
    file, status = machine.write({"data": tables["binary"]}), 1 if when == "it is imported" else 2
    said = machine.run("submit", file, status=status, apart=True, PYTHONPATH=str(machine.folder))
    assert ("brew install libomp" if sys.platform == "darwin" else "libgomp1") in said.stderr
    assert (machine.folder / "home/logs/worker.log").exists() == (when == "it is imported")


def test_ray_starts_its_runtime_env_agent_when_code_asks_for_one(warm):
    source = """
import os, ray

def train(config, budget):
    read = ray.remote(num_cpus=0, runtime_env={"env_vars": {"N": "7"}})(lambda: os.environ["N"])
    return float(ray.get(read.remote()))
"""
    Path("nested.py").write_text(source)
    study = {"trial": {"function": "nested:train"}, "search": {"algorithm": "none"}}
    assert warm.json("submit", warm.write(study))["best"]["value"] == 7


def test_blend_needs_none_of_the_libraries_that_are_slow_to_import():
    code = "import json, sys, coordinator.service, workers.slots.actor\n"
    code += "print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert not {"ConfigSpace", "hpbandster", "scipy", "sklearn", "pandas"} & set(loaded)
