"""Studies on a real card. `pytest -m gpu` runs them."""

import shutil
import subprocess
from functools import cache

import pytest

from coord import boosters
from coord.client import resolve
from coord.local import gpu_check
from tests.support import samples

HAS_GPU = bool(shutil.which("nvidia-smi")) and not subprocess.run(["nvidia-smi", "-L"]).returncode
pytestmark = [
    pytest.mark.stack,
    pytest.mark.gpu,
    pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU"),
]
# A constant scores 0.69, 1.09 and 2,200.
GOOD = {"binary": 0.4, "multiclass": 0.65, "regression": 1000}


@cache
def probe(name):
    return boosters.probe_gpu(name)


@pytest.fixture(params=boosters.installed())
def model(request):
    if isinstance(problem := probe(request.param), str):
        pytest.skip(f"{request.param} does not train on this GPU: {problem}")
    return request.param


@pytest.fixture
def pool(fleet):
    fleet.redis()
    fleet.coordinator()
    return fleet


def check(fleet, study, data, task):
    """The model, read on a CPU, has the score that the study reports."""
    state = fleet.ended(study)
    assert (state.phase, state.failures) == ("finished", [])
    signature = state.signature
    out = fleet.folder / "out.csv"
    fleet.run("predict", signature, data["test"], "--out", out)
    metric = "rmse" if task == "regression" else "logloss"
    reported = fleet.json("info", signature)["best"]["metrics"]["test"][metric]
    assert samples.loss(out, data["test"]) == pytest.approx(reported, rel=1e-4)
    assert reported < GOOD[task]
    return state


@pytest.mark.parametrize(
    ("task", "keys"),
    [
        ("binary", {}),
        ("multiclass", {"search": {"algorithm": "hyperband", "max_budget": 81, "min_budget": 9}}),
        ("regression", {"final": {"ensemble": "auto"}}),
    ],
)
def test_slots_that_share_a_card_finish_a_study(pool, tables, model, task, keys):
    pool.ready(pool.worker("--pool", "gpu", "--slots", 3))
    study = {"data": tables[task], "model": model, "resources": {"pool": "gpu"}}
    check(
        pool,
        pool.detach(study | {"stop": {"trials": 14, "seconds": 25}} | keys),
        tables[task],
        task,
    )


def test_default_study_runs_on_a_gpu_worker(pool, tables):
    pool.ready(pool.worker("--pool", "gpu"))
    study = {"data": tables["binary"], "resources": {"gpus": 1}, "stop": {"seconds": 25}}
    if isinstance(probe("lightgbm"), str):
        pytest.skip("needs LightGBM's CUDA build")
    check(pool, pool.detach(study), tables["binary"], "binary")


def test_job_of_a_drained_gpu_worker_goes_on_from_its_checkpoint(pool, tables, model):
    first = pool.worker("--pool", "gpu")
    pool.ready(first)
    study = {"data": tables["binary"], "model": model, "resources": {"gpus": 1}}
    study |= {"params": {"learning_rate": 0.0015}, "space": {}}
    replay = pool.detach(study | {"search": {"algorithm": "none", "max_budget": 3000}})
    pool.until(replay, lambda state: "round" in pool.run("logs", state.signature).stdout)
    first.terminate()
    first.wait()
    name = pool.ready(pool.worker("--pool", "gpu"))
    best = check(pool, replay, tables["binary"], "binary").best
    assert best.worker == name and best.result.starts


def test_run_trains_in_the_foreground(machine, tables, model):
    file = machine.write({"data": tables["binary"], "model": model})
    cpu = machine.json("run", file, "--budget", 100)
    gpu = machine.json("run", file, "--budget", 100, "resources.gpus=1")
    assert gpu["best"]["value"] == pytest.approx(cpu["best"]["value"], rel=0.1)


def test_tune_adapter_trains_on_the_device(tables, model, monkeypatch):
    from coord.tune import training

    reports = []
    monkeypatch.setattr(training.tune, "get_checkpoint", lambda: None)
    monkeypatch.setattr(training.tune, "report", lambda row, **_: reports.append(row))
    search = {"min_budget": 50, "max_budget": 200}
    resolved = resolve({"data": tables["binary"], "model": model, "search": search})
    training.train({}, resolved.plan, resolved.dataset, 1, True)
    assert min(row["logloss"] for row in reports) < GOOD["binary"]


def test_doctor_compares_the_device_with_the_cpu(model):
    found = gpu_check.compare(model, 100_000)
    assert found.agrees and found.gpu.peak_mb > 0, found
