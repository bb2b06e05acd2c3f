"""Default studies on real processes."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest

import coord
from coord.client import launch
from coord.planning.resolve import Resolved
from coord.schema import events
from tests.support import samples
from tests.support.rig import wait_for

pytestmark = pytest.mark.stack


def scored(machine, study, table):
    machine.run("predict", study, table, "--out", "out.csv")
    return samples.loss(machine.folder / "out.csv", table)


def test_blend_is_reported_run_again_cleaned_shared_and_continued(warm, tables):
    data = {key: value for key, value in tables["binary"].items() if key != "valid"}
    data["folds"] = 3
    file = warm.write({"data": data, "search": {"max_budget": 60}, "stop": {"trials": 6}})
    said = warm.run("submit", file).stdout
    assert "on new rows (90%" in said and "by fold" in said and "from trials" in said
    info = warm.json("info", file)
    study, loss = info["study"], info["best"]["metrics"]["test"]["logloss"]
    jobs = [job for job in warm.json("trials", file) if job["fold"] == 0]
    job = next(job for job in jobs if any(key.startswith("features.") for key in job["config"]))
    again = warm.json("run", "--from", f"{study}:{job['trial']}")
    assert again["ensemble"]["single"] == pytest.approx(job["value"])
    for kind in "forest", "mlp":
        [job] = [job for job in jobs if job["config"].get("model") == kind]
        again = warm.json("run", "--from", f"{study}:{job['trial']}")
        assert again["ensemble"]["single"] == pytest.approx(job["value"])
    warm.run("report", file, "--out", "report.html")
    assert "The blend&#39;s members" in (warm.folder / "report.html").read_text().replace(
        "'", "&#39;"
    )

    warm.run("clean", study)
    warm.run("export", file, "--out", "study.zip")
    warm.run("clean", study, "--delete-models")
    warm.run("import", "study.zip")
    assert scored(warm, file, data["test"]) == pytest.approx(loss)
    more = warm.json("submit", file, "stop.trials=7")
    assert (more["study"], more["state"], more["counts"]["trials"]) == (study, "finished", 7)
    assert not more["counts"]["failed"]


def test_same_file_gives_a_blend_beside_a_study_of_one_model(warm, tables):
    file = warm.write(
        {"data": tables["regression"], "search": {"max_budget": 20}, "stop": {"trials": 2}}
    )
    one, blend = warm.json("submit", file, "final.ensemble=1"), warm.json("submit", file)
    assert one["study"] != blend["study"] and (one["ensemble"], bool(blend["ensemble"])) == (
        None,
        True,
    )
    assert one["expected"]["value"] >= one["best"]["value"]


def test_submit_says_once_what_pytorch_would_add(warm, tables, monkeypatch, caplog):
    monkeypatch.setattr(launch.boosters, "installed", lambda: ["lightgbm"])
    spec = {"data": tables["binary"], "search": {"max_budget": 4}, "stop": {"trials": 1}}
    with caplog.at_level("INFO", "coord"):
        coord.submit(spec).wait()
        coord.submit(spec, ["stop.trials=2"]).wait()
    assert caplog.text.count("coord[nets]") == 1


def test_storing_the_table_counts_towards_the_time(warm, tables, monkeypatch):
    upload, clock = Resolved.upload, [0.0]

    def slow_upload(resolved, store):
        upload(resolved, store)
        clock[0] += 100

    monkeypatch.setattr(Resolved, "upload", slow_upload)
    monkeypatch.setattr(launch, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    spec = {"data": tables["binary"], "search": {"max_budget": 5}, "stop": {"trials": 1}}
    assert 100 < coord.submit(spec).wait().snapshot().planning_seconds < 200


def test_killed_worker_and_coordinator_lose_no_fold_and_a_cancelled_study_has_a_blend(
    fleet, tables
):
    fleet.env["COORD_LEASE_SECONDS"] = "3"
    fleet.redis()
    coordinator, worker = fleet.coordinator(), fleet.worker("--slots", 2)
    data = {"train": tables["binary"]["train"], "label": "y"}
    study = fleet.detach({"data": data, "stop": {"seconds": 300}})
    signature = study.state.signature

    def is_past(count):
        return lambda state: state.counts()["done"] >= count and state.running()

    fleet.until(study, is_past(6))
    worker.kill()
    fleet.worker("--slots", 2)
    fleet.until(study, is_past(14))
    coordinator.kill()
    before = {name: job.outcome for name, job in study.state.jobs.items() if job.outcome}
    owed = set(study.state.open)
    fleet.coordinator()
    fleet.until(study, is_past(study.state.counts()["done"] + 12))
    wait_for(
        lambda: not owed & study.catch_up(fleet.journal).open.keys(), "the jobs that were open"
    )
    fleet.run("cancel", signature)
    state = fleet.ended(study)

    recorded = [entry.event for entry in fleet.entries(signature)]
    finished = [event for event in recorded if isinstance(event, events.Finished)]
    assert all(event.result for event in finished)
    assert all(state.jobs[name].outcome == outcome for name, outcome in before.items())
    jobs = [state.jobs[event.job].job for event in finished]
    assert max(Counter((job.trial, job.fold) for job in jobs if job.kind == "search").values()) == 1
    for trial in range(state.trials):
        folds = [job.job.fold for job in state.search_jobs() if job.job.trial == trial]
        assert folds == list(range(len(folds)))
    info = fleet.json("info", signature)
    assert len(info["ensemble"]["members"]) > 1
    assert scored(fleet, signature, tables["binary"]["test"]) < 1.15 * info["expected"]["high"]
    card = json.loads((fleet.folder / "home/studies" / signature / "model.json").read_text())
    assert card["link"] == "logit"
