"""A file that is cut or zeroed is mended or named, and no booster reads it."""

import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from fsspec.implementations.memory import MemoryFileSystem
from sklearn.metrics import log_loss

import coord
from coord.errors import InputError
from coord.schema.jobs import Parent, TrialJob
from coord.schema.results import TrialResult
from coord.state import views
from coord.storage import Damaged, Store, StoreError, checkpoints, hashes, matrices
from tests.support import samples, trials
from tests.support.stored_rows import as_parquet
from tests.support.studio import Studio, tuned
from workers.assignment import Assignment, Report
from workers.engines import data, predictions, trial_folder

pytestmark = pytest.mark.slow

FRAME = samples.frame("binary", 400, 0)
DATA = {"train": FRAME, "label": "y"}
HARMS = {
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
    "changed": lambda content: bytes(b ^ (at == len(content) // 2) for at, b in enumerate(content)),
}


def harm(path, how):
    path = Path(path)
    path.write_bytes(HARMS[how](path.read_bytes()))


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "catboost"])
def test_damaged_model_in_a_folder_is_named(tmp_path, model):
    whole = tuned(tmp_path, DATA, model).folder
    [name] = (one for one in hashes.listed(whole) if not one.endswith(".json"))
    for how in HARMS:
        harm((folder := shutil.copytree(whole, tmp_path / how)) / name, how)
        with pytest.raises(InputError, match=f"{name} is damaged: it does not have its hash"):
            coord.load_model(folder)
        if how != "changed":  # As an earlier release wrote it.
            for newer in hashes.SUMS, "profile.json":
                (folder / newer).unlink()
            card = json.loads((folder / "model.json").read_text())
            (folder / "model.json").write_text(json.dumps(card | {"format": 3, "hashed": False}))
            with pytest.raises(InputError, match=f"{name} is damaged"):
                coord.load_model(folder)


@pytest.mark.parametrize("how", HARMS)
def test_job_with_a_damaged_checkpoint_trains_from_the_start(tmp_path, how):
    class Harming(Studio):
        def train(self, job):
            if job.kind == "search" and job.parent:
                harm(next(tmp_path.rglob(job.parent.result.model)), how)
            return super().train(job)

    search = {"algorithm": "hyperband", "min_budget": 6, "max_budget": 18}
    space = {"learning_rate": {"type": "choice", "values": [0.1]}}
    state, _ = Harming(tmp_path, {"data": DATA, "space": space, "search": search}).run(1)
    [promoted] = [job for job in state.search_jobs() if job.job.parent]
    assert (promoted.result.rounds, promoted.outcome.resumed_from) == (18, None)


def harmed_before_the_end(tmp_path, keys, victim, how):
    """A finished study, whose last job found that file damaged."""

    class Harming(Studio):
        def train(self, job):
            if job.kind == "final" and victim:
                predictions._stored_held_out.cache_clear()
                harm(next(tmp_path.rglob(victim(job))), how)
            return super().train(job)

    data = DATA | {"test": (test := samples.frame("binary", 300, 1))}
    state, folder = Harming(tmp_path, {"data": data, "search": {"max_budget": 30}} | keys).run(4)
    assert state.phase == "finished", state.ended
    scored = log_loss(test.y, coord.load_model(folder).predict_proba(test))
    assert scored == pytest.approx(views.best(state).metrics["test"]["logloss"]) and scored < 0.66
    return state


@pytest.mark.parametrize(
    ("how", "suffix", "refit"),
    [("cut", "", False), ("zeroed", ".npz", False), ("changed", "", True), ("cut", "*", False)],
)
def test_blend_trains_a_member_with_a_damaged_file_again(tmp_path, how, suffix, refit):
    def victim(job):
        last = max(
            (one for one in job.candidates if one.refit or not refit), key=lambda one: one.trial
        )
        key = (last.refit or last.scored[0]).key
        return key.rpartition("/")[0] + "/*.features" if suffix == "*" else key + suffix

    keys = {"final": {"refit": refit}}
    whole = harmed_before_the_end(tmp_path / "whole", keys, None, how)
    mended = harmed_before_the_end(tmp_path / "harmed", keys, victim, how)
    [retrained] = mended.model.retrained
    assert victim(mended.final.job).split("/")[2] == retrained.job
    assert [model.key for model in mended.model.models] == [
        model.key for model in whole.model.models
    ]
    assert mended.model.metrics == whole.model.metrics


def test_model_that_had_resumed_is_trained_again_in_one_go(tmp_path):
    search = {"algorithm": "hyperband", "min_budget": 6, "max_budget": 18}
    keys = {"space": {"subsample": {"type": "float", "low": 0.5, "high": 0.6}}, "search": search}
    state = harmed_before_the_end(tmp_path, keys, best_model, "cut")
    [shipped] = state.model.models
    assert state.best.result.starts and shipped.key != state.best.result.model
    [(_, again)] = runpy.run_path(str(views.folder(state.signature) / "reproduce.py"))["models"]
    model = coord.load_model(views.folder(state.signature))
    assert again.predict(model.encode(FRAME)) == pytest.approx(model.predict_proba(FRAME)[:, 1])


def best_model(final):
    return final.candidates[0].scored[0].key


@pytest.mark.parametrize(
    ("keys", "suffix"),
    [({}, ""), ({"ensemble": 3}, ""), ({"ensemble": 3}, ".npz")],
)
def test_study_ends_though_its_best_model_is_damaged(tmp_path, keys, suffix):
    keys = {"model": "lightgbm", "final": keys | {"refit": False}}
    harmed_before_the_end(tmp_path, keys, lambda job: best_model(job) + suffix, "zeroed")


@pytest.mark.parametrize("how", HARMS)
def test_trial_with_a_damaged_folder_starts_afresh(tmp_path, how):
    plan = coord.client.resolve(trials.study("asha", {"trials": 1})).plan
    (tmp_path / "job").mkdir()
    (tmp_path / "job/weights").write_bytes(b"x" * 999)
    task = Assignment(
        "s",
        plan,
        TrialJob(id="0", trial=0, budget=1),
        1,
        str(tmp_path),
        scratch=str(tmp_path / "job"),
    )
    result = trial_folder.keep(task, Report(TrialResult(value=1))).result
    task = replace(
        task, job=TrialJob(id="1", trial=0, budget=3, parent=Parent(budget=1, result=result))
    )
    assert trial_folder.restore(task) == 1
    harm(tmp_path / result.model, how)
    assert trial_folder.restore(task) is None


@pytest.mark.parametrize("how", HARMS)
def test_store_names_a_damaged_model(tmp_path, how):
    store, key = Store(str(tmp_path)), checkpoints.model("s", "0", 1, 9, b"whole model")
    store.write(key, b"whole model")
    assert store.read(key) == b"whole model"
    harm(store.path(key), how)
    with pytest.raises(Damaged, match=key):
        store.read(key)


@pytest.mark.parametrize("how", HARMS)
def test_damaged_data_is_refused_and_a_submit_mends_it(tmp_path, how):
    resolved, store = coord.client.resolve({"data": DATA}), Store(str(tmp_path))
    plan = resolved.plan.training.data
    resolved.dataset.upload(plan, store)
    for key in matrices.key(plan.train), plan.encoding_key:
        harm(store.path(key), "cut" if how == "changed" else how)
    with pytest.raises(StoreError, match="Submit the study again"):
        data.matrix(store, plan.train)
    resolved.dataset.upload(plan, store)
    assert data.matrix(store, plan.train).digest() == plan.train
    assert hashes.whole(store.read(plan.encoding_key)) == plan.encoding


def test_damaged_copy_in_a_workers_cache_is_fetched_again(tmp_path):
    rows = matrices.Matrix(FRAME[["age"]].to_numpy(float), FRAME.age.to_numpy(float))
    store = Store(f"memory://{tmp_path.name}")
    store.write(matrices.key(rows.digest()), as_parquet(rows))
    data.matrix(store, rows.digest())
    harm(next(tmp_path.rglob("*.parquet")), "zeroed")
    assert data.matrix(store, rows.digest()).digest() == rows.digest()


def test_store_that_ignores_deletes_says_so(tmp_path, monkeypatch):
    store = Store(f"memory://{tmp_path.name}")
    store.write("a/b", b"kept")
    monkeypatch.setattr(MemoryFileSystem, "rm", lambda *_, **__: None)
    with pytest.raises(StoreError, match="Cannot remove a .* still there"):
        store.remove("a")


@pytest.mark.stack
def test_predict_mends_a_study_folder_from_the_store(warm, tables):
    file = warm.write({"data": tables["binary"], "model": "lightgbm", "stop": {"trials": 2}})
    folder = Path(warm.json("submit", file)["folder"])
    before = warm.run("predict", file, tables["binary"]["train"]).stdout
    harm(folder / "model.txt", "cut")
    assert warm.run("predict", file, tables["binary"]["train"]).stdout == before
