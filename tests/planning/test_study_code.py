"""The code that a study runs is part of its signature, and nothing else in its folder is."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import coord
from coord.base import codebase, usercode
from coord.client import resolve
from coord.schema import TrialJob
from tests.support import samples
from tests.support.studio import tuned
from workers import engines
from workers.assignment import Assignment, Orders

SPACE = {"x": {"type": "float", "low": 0, "high": 1}}
FILES = {
    "objective.py": "from parts import loss\ndef f(config, budget):\n    import lazy\n",
    "lazy.py": "import json, numpy",
    "parts/__init__.py": "",
    "parts/loss.py": "from . import scale\nfrom .deep.er import *",
    "parts/scale.py": "",
    "parts/deep/er.py": "",
    "parts/unused.py": "",
    "parts/__main__.py": "from .scale import by",
    "named.py": "import importlib\nimportlib.import_module('lazy')",
    "jobs/train.py": "import sys\nsys.path.append('../lib')\nimport beside, shared",
    "jobs/beside.py": "",
    "lib/shared.py": "",
    "run": '#!/bin/sh\npython "$(dirname "$0")/lazy.py" > out.log',
    "fit.R": 'source("more.R")',
    "more.R": "",
    "outer.py": "import subprocess\nsubprocess.run(['Rscript', 'fit.R'])",
    "settings.yaml": "",
    "out.log": "",
    "result.yaml": "",
    "train.csv": "",
}
PARTS = "parts/__init__.py parts/loss.py parts/scale.py parts/deep/er.py"
JOB = "jobs/train.py jobs/beside.py lib/shared.py"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def resolved(folder, trial, **keys):
    (folder / "study.json").write_text(json.dumps({"trial": trial, "space": SPACE} | keys))
    return resolve(folder / "study.json")


@pytest.mark.parametrize(
    ("trial", "expected"),
    [
        ({"function": "objective:f"}, f"objective.py lazy.py {PARTS}"),
        ({"function": "named:f"}, "named.py lazy.py"),
        ({"function": "math:hypot"}, ""),
        ({"command": [sys.executable, "-u", "jobs/train.py", "train.csv", "--log=out.log"]}, JOB),
        ({"command": ["sh", "-c", "cd jobs && python train.py {{ params.x }}"]}, JOB),
        (
            {"command": ["python", "-m", "parts"]},
            "parts/__init__.py parts/__main__.py parts/scale.py",
        ),
        ({"command": ["python", "-c", "import lazy"]}, "lazy.py"),
        ({"command": ["./run", "--config=settings.yaml"]}, "run lazy.py settings.yaml"),
        ({"command": ["true"], "before": ["python", "outer.py"]}, "outer.py fit.R more.R"),
        ({"command": ["python", "{{ params.script }}.py"]}, "lazy.py"),
        ({"command": ["python", "lazy.py"], "before": ["sh", "-c", "date > lazy.py"]}, ""),
        ({"command": ["true", "--save-config=settings.yaml"]}, ""),
        ({"command": ["true", "result.yaml"], "metric": {"file": "result.yaml"}}, ""),
    ],
)
def test_code_is_what_a_study_names_and_all_that_this_reaches(tmp_path, trial, expected):
    write(tmp_path, FILES)
    plan = resolved(tmp_path, trial, params={"script": "lazy"}).plan
    assert set(plan.code) == set(expected.split())


def test_signature_follows_an_edit_and_not_the_folder(tmp_path):
    write(tmp_path / "a", FILES)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    first, moved = (resolved(tmp_path / name, {"function": "objective:f"}) for name in "ab")
    write(tmp_path / "b", {"parts/scale.py": "by = 2"})
    edited = resolved(tmp_path / "b", {"function": "objective:f"})
    assert first.plan.signature() == moved.plan.signature() != edited.plan.signature()
    assert first.fingerprint == moved.fingerprint != edited.fingerprint


def test_module_on_the_python_path_is_the_users_too(tmp_path, monkeypatch):
    write(tmp_path, {"lab/uses.py": "import far_away", "src/far_away.py": "a = 1"})
    monkeypatch.syspath_prepend(tmp_path / "src")
    first = resolved(tmp_path / "lab", {"function": "uses:f"})
    write(tmp_path, {"src/far_away.py": "a = 2"})
    assert resolved(tmp_path / "lab", {"function": "uses:f"}).plan.code != first.plan.code


@given(st.lists(st.sets(st.integers(0, 5)), min_size=6, max_size=6))
def test_code_is_every_module_that_imports_lead_to(tmp_path_factory, imports):
    folder = tmp_path_factory.mktemp("graph")
    sources = ("".join(f"import m{other}\n" for other in others) for others in imports)
    write(folder, {f"m{number}.py": text for number, text in enumerate(sources)})
    reached = {0}
    for _ in imports:
        reached |= {other for number in reached for other in imports[number]}
    code = codebase.Codebase([folder])
    code.add_module("m0")
    assert set(code.digests()) == {f"m{number}.py" for number in reached}


def test_warm_process_takes_an_edit_of_an_imported_module(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write(tmp_path, {"warm_a.py": "from warm_b import N", "warm_c.py": "from warm_b import N"})
    for number in 1, 2:
        write(tmp_path, {"warm_b.py": f"N = {number}"})
        os.utime(tmp_path / "warm_b.py", (1e9, 1e9))  # Python's own cache sees no change.
        found = [usercode.current(f"{name}:N", [str(tmp_path)]) for name in ("warm_a", "warm_c")]
        assert found == [number, number]


def test_job_fails_if_its_code_was_edited_after_the_submit(tmp_path):
    write(tmp_path, {"score.sh": "echo loss=1"})
    plan = resolved(tmp_path, {"command": ["sh", "score.sh"]}).plan
    job = TrialJob(id="0-1", trial=0, config={"x": 0}, budget=1)
    places = {"code_folders": (str(tmp_path),), "scratch": str(tmp_path / "job")}
    task = Assignment(plan.signature(), plan, job, 1, str(tmp_path / "store"), **places)
    assert engines.attempt(task, Orders()).result.value == 1
    write(tmp_path, {"score.sh": "echo loss=2"})
    report = engines.attempt(task, Orders())
    assert report.result is None and '"score.sh" is not as it was' in report.error


def test_preprocessor_keeps_the_modules_that_it_was_fitted_with(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prepare = "def f(x):\n    from kit.factor import BY\n    return x.assign(age=x.age * BY)"
    write(tmp_path, {"prepare.py": prepare, "kit/factor.py": "BY = 1"})
    table = samples.frame("regression", 200, 0)
    data = {"train": table, "label": "y", "preprocessor": "prepare:f"}
    study = tuned(tmp_path, data)
    write(tmp_path, {"kit/factor.py": "BY = -100"})
    assert resolve({"data": data}).dataset.train.x[:, 0].max() < 0
    for _ in "edited", "gone":
        assert coord.load_model(study.folder).encode(table)[:, 0].tolist() == table.age.tolist()
        shutil.rmtree(Path("kit"), ignore_errors=True)
