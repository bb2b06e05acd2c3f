"""Jobs that train on several actors, in a Ray cluster that a worker joins."""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from coord.base import environment
from coord.storage import checkpoints
from tests.support import samples
from tests.support.machines import Fleet
from tests.support.rig import free_port, wait_for

pytestmark = pytest.mark.stack

both = pytest.mark.parametrize("model", ["lightgbm", "xgboost"])


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    with Fleet(folder) as fleet:
        fleet.redis()
        fleet.coordinator()
        quiet = {
            "HOME": str(folder),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": "test",
        }
        port, ray = free_port(), Path(sys.executable).with_name("ray")
        head = ["--head", "--port", port, "--num-cpus", 2, "--resources", '{"licence": 2}']
        options = ["--include-dashboard=false", "--object-store-memory", 200 << 20, "--block"]
        # In Ray's usual folder, it would leave its address for anyone's next ray.init() to dial.
        scratch = environment.scratch_folder()
        options += ["--temp-dir", scratch]
        process = fleet.spawn([ray, "start", *head, *options], **quiet)
        wait_for(lambda: "Ray runtime started" in fleet.log(process), "Ray")
        fleet.ready(
            fleet.worker(
                "--ray-address", f"127.0.0.1:{port}", COORD_SHORT_JOB_SECONDS="0.005", **quiet
            )
        )
        yield fleet
    shutil.rmtree(scratch)


def trainers(cluster):
    found = set()
    for process in cluster.processes():
        with suppress(psutil.Error, IndexError):
            found |= {process} if "ray::_RemoteRay" in process.cmdline()[0] else set()
    return found


@pytest.mark.parametrize(  # LightGBM's folds are in the default blend's test.
    "model, rows", [("lightgbm", "queries"), ("xgboost", "queries"), ("xgboost", "folds")]
)
def test_folds_and_queries_train_through_the_boosters_library(cluster, tables, model, rows):
    frame = samples.frame("multiclass", 2000, 0)
    grades = frame.y.map({"low": 0, "mid": 1, "top": 2})
    frame.assign(y=grades, query=frame.index // 10).to_csv(cluster.folder / "q.csv", index=False)
    folds = {"data": {"train": tables["regression"]["train"], "label": "y", "folds": 2}}
    ranking = {"data": {"train": "q.csv", "label": "y", "group": "query"}, "task": "ranking"}
    same = {"model": model, "params": {"learning_rate": 0.1, "max_depth": 3}}
    same |= {"search": {"algorithm": "grid", "max_budget": 30}}
    spec = same | (folds if rows == "folds" else ranking)
    spaces = ({"actors": {"type": "choice", "values": [n]}} for n in (1, 2))
    one, two = (cluster.ended(cluster.detach(spec | {"space": space})) for space in spaces)
    assert two.phase == "finished", two.ended
    assert two.best.result.value == pytest.approx(one.best.result.value, rel=0.02)
    assert f"{model}_ray has started 2" in cluster.run("logs", two.signature).stdout
    wait_for(lambda: not trainers(cluster), "the actors to end")


def test_short_jobs_of_a_search_get_one_actor(cluster):
    spec = {"data": {"train": "sklearn:iris"}, "model": "lightgbm", "resources": {"actors": 2}}
    state = cluster.ended(
        cluster.detach(spec | {"search": {"max_budget": 5}, "stop": {"trials": 2}})
    )
    assert {job.place.cpus for job in state.search_jobs()} == {1} and not state.failed()


def test_default_blend_with_its_features_matches_one_actors(cluster, tables):
    data = {"train": tables["regression"]["train"], "label": "y", "folds": 2}
    start = [{"learning_rate": 0.3, "features.arithmetic": 12, "features.linear": "start"}]
    spec = {"data": data, "search": {"start": start, "max_budget": 30}, "stop": {"trials": 1}}
    two = cluster.ended(cluster.detach(spec | {"resources": {"actors": 2}}), 240)
    one = cluster.ended(cluster.detach(spec | {"search": spec["search"] | {"seed": 1}}))
    assert two.phase == "finished" and two.model.members[0].is_refitted, two.ended
    assert all(model.features for model in two.model.models)
    assert two.model.value == pytest.approx(one.model.value, rel=0.05)


def test_two_actors_resume_across_rungs_and_match_one(cluster, tables):
    def study(actors):
        return {
            "data": tables["multiclass"],
            "model": "lightgbm",
            "params": {"learning_rate": 0.1, "max_depth": 3},
            "space": {"actors": {"type": "choice", "values": [actors]}},
            "search": {"algorithm": "hyperband", "min_budget": 20, "max_budget": 60},
            "resources": {"placement": "pack", "custom": {"licence": 1} if actors > 1 else {}},
            "stop": {"trials": 1},
        }

    one, two = (cluster.ended(cluster.detach(study(actors))) for actors in (1, 2))
    assert two.phase == "finished", two.ended
    assert (two.best.outcome.resumed_from, two.best.result.rounds) == (20, 60)
    assert two.best.result.value == pytest.approx(one.best.result.value, rel=0.02)
    valid = study(2)["data"]["valid"]
    cluster.run("predict", two.signature, valid, "--out", "out.csv")
    loss = samples.loss(cluster.folder / "out.csv", valid)
    assert loss == pytest.approx(two.best.result.value, abs=1e-6)


@both
def test_job_survives_an_actors_death_and_reports_when_time_ends(cluster, tables, model):
    spec = {
        "data": tables["regression"],
        "model": model,
        "params": {"learning_rate": 1e-5, "max_depth": 2},
        "search": {"max_budget": 10**7},
        "resources": {"actors": 2},
    }
    study = cluster.detach(spec | {"stop": {"trials": 1}})
    progress = (
        cluster.folder / "home/store" / checkpoints.progress(study.state.signature, "0-10000000")
    )
    wait_for(progress.exists, "a checkpoint")
    max(trainers(cluster), key=psutil.Process.create_time).kill()
    wait_for(lambda: json.loads(progress.read_text())["result"]["starts"], "a resumed checkpoint")
    cluster.detach(spec | {"stop": {"trials": 1, "seconds": 1}})
    outcome = cluster.ended(study).best.outcome
    assert outcome.attempt == 1 and 0 < outcome.resumed_from < outcome.result.rounds


def test_failed_job_frees_its_actors_for_the_next(cluster, tables):
    # Right for one actor, so it passes the check at submit, and refused on two.
    methods = {"tree_method": {"type": "choice", "values": ["exact", "hist"]}}
    spec = {
        "data": tables["binary"] | {"drop": ["city"]},
        "model": "xgboost",
        "space": methods,
        "params": {"max_depth": 2},
        "search": {"algorithm": "random", "max_budget": 200},
        "resources": {"actors": 2},
        "stop": {"trials": 2},
    }
    state = cluster.ended(cluster.detach(spec), 280)
    [failed] = state.failures
    assert "doesn't support distributed training" in failed.outcome.error
    assert state.phase == "finished" and state.best.job.config == {"tree_method": "hist"}
