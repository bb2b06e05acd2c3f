"""Workers, coordinators, Redis and disks that fail."""

from contextlib import ExitStack

import pytest

from coord.schema import events
from coord.storage import checkpoints
from tests.support import chaos, samples
from tests.support.machines import small_disk
from tests.support.rig import wait_for

pytestmark = pytest.mark.stack


def test_short_chaos_run_balances_its_books(tmp_path):
    books = chaos.run(tmp_path, faults=len(chaos.FAULTS), seed=1)
    assert books.balance, books
    assert len(books.faults) == len(chaos.FAULTS)


def test_job_follows_its_checkpoints_from_a_stopped_worker_and_a_killed_one(fleet, tables):
    fleet.env["COORD_CHECKPOINT_SECONDS"] = "1"
    fleet.redis()
    fleet.coordinator()
    started = [fleet.worker("--slots", 1, "--threads", 1) for _ in range(3)]
    workers = {fleet.ready(worker): worker for worker in started}
    params = {"learning_rate": 1e-5, "num_leaves": 2}
    spec = {"data": tables["binary"], "params": params, "search": {"max_budget": 10**8}}
    study = fleet.detach(spec | {"stop": {"trials": 1}})
    signature, name = study.state.signature, f"0-{10**8}"
    progress = fleet.folder / "home/store" / checkpoints.progress(signature, name)

    def checkpointed(attempt):
        wait_for(
            lambda: progress.exists() and f"/{attempt}-" in progress.read_text(), "a checkpoint"
        )
        return workers[study.catch_up(fleet.journal).jobs[name].worker]

    first = checkpointed(1)
    first.terminate()
    assert first.wait(60) == 0
    checkpointed(2).kill()
    checkpointed(3)
    fleet.detach(spec | {"stop": {"trials": 1, "seconds": 1}})
    outcome = fleet.ended(study).best.outcome
    assert outcome.attempt == 3 and 0 < outcome.resumed_from < outcome.result.rounds
    recorded = [entry.event for entry in fleet.entries(signature)]
    assert [e.cause for e in recorded if isinstance(e, events.Released)] == ["returned", "silent"]
    fleet.run("predict", signature, tables["binary"]["valid"], "--out", "out.csv")
    loss = samples.loss(fleet.folder / "out.csv", tables["binary"]["valid"])
    assert loss == pytest.approx(outcome.result.value, abs=1e-6)


def test_full_disk_makes_the_study_wait_and_say_so_until_there_is_room(fleet, tables):
    with small_disk(fleet.folder / "small", 20) as store, ExitStack() as first:
        first.callback(fleet.kill_all)
        fleet.env["COORD_STORE"] = str(store)
        fleet.redis()
        fleet.coordinator()
        study = fleet.detach({"data": tables["binary"], "stop": {"trials": 4}})
        with pytest.raises(OSError, match="No space"):
            (store / "ballast").write_bytes(bytes(30 << 20))
        fleet.worker()
        fleet.until(study, lambda state: state.store_problem)
        assert "No space left" in fleet.json("info", study.state.signature)["waiting"]
        (store / "ballast").unlink()
        state = fleet.ended(study)
        assert (state.phase, state.counts()["done"], state.failures) == ("finished", 4, [])


def test_study_fails_when_the_workers_that_come_are_all_too_small(fleet, tables):
    fleet.redis()
    fleet.coordinator()
    study = fleet.detach({"data": tables["binary"], "resources": {"custom": {"licence": 2}}})
    fleet.worker("--custom", "licence=1")
    assert "1 CPU, 2 licence each" in fleet.ended(study).ended.reason
