"""A stored study of each shape gives the same model, and goes on from wherever it was left.

Never regenerate these fixtures.
"""

import json
import shutil
from pathlib import Path
from unittest import mock

import fakeredis
import numpy as np
import pytest

import coord
from coord.backend import Connection, Journal
from coord.outputs import folder
from coord.schema import events
from coord.state import history, views
from coord.storage import Store
from tests.support.virtual import Simulation, replayed
from workers import engines
from workers.assignment import Assignment, Orders

FIXTURES = Path(__file__).parents[1] / "fixtures"
every_shape = pytest.mark.parametrize("shape", ["blend", "refitted-blend", "ensemble", "folds"])


def unpacked(tmp_path, version):
    shutil.unpack_archive(FIXTURES / f"studies-{version}.tar.xz", tmp_path, filter="data")
    return Store(str(tmp_path / "store"))


def probabilities(state, store, tmp_path):
    model = coord.load_model(folder.write(state, store, 0))
    return model.predict_proba(tmp_path / "rows.csv")[:, 1]


def with_real_engines(state, store):
    def train(job):
        task = Assignment(state.signature, state.plan, job, 1, store.name)
        return 1, engines.choose(task)(task, Orders()).result

    return Simulation(2, train)


@every_shape
@pytest.mark.parametrize("version", [5, 7])
def test_journal_and_store_give_the_model_that_was_recorded(tmp_path, shape, version):
    store = unpacked(tmp_path, version)
    recorded = json.loads((tmp_path / "recorded.json").read_text())[shape]
    state, past = history.load((tmp_path / f"{shape}.jsonl").read_bytes())
    assert views.best(state).value == recorded["value"]
    assert probabilities(state, store, tmp_path) == pytest.approx(recorded["probabilities"])
    assert history.load(history.dump(state.signature, past))[1] == past


@every_shape
def test_study_goes_on_from_each_kind_of_job_that_was_left_open(tmp_path, shape):
    store = unpacked(tmp_path, 5)
    whole, past = history.load((tmp_path / f"{shape}.jsonl").read_bytes())
    last_of_kind = {
        event.job.kind: place for place, (_, event) in enumerate(past) if event.kind == "queued"
    }

    for place in last_of_kind.values():
        left = past[: place + 1]
        simulation = with_real_engines(whole, store)
        simulation.go_on_from(whole.signature, left)
        state = simulation.submit(whole.plan, whole.settings).state
        simulation.run()
        assert (state.phase, state.trials, state.failed()) == ("finished", 4, [])
        assert not state.model.retrained
        before = replayed(whole.signature, left).state.search_jobs()
        assert all(state.jobs[job.job.id].result == job.result for job in before if job.result)
        if whole.plan.refits:
            assert state.model.members[0].is_refitted
        assert state.model.value == pytest.approx(whole.model.value, rel=0.02)
        found, earlier = (probabilities(one, store, tmp_path) for one in (state, whole))
        assert np.corrcoef(found, earlier)[0, 1] > 0.9


def test_fleet_that_is_upgraded_during_a_final_job_ships_refits_with_no_new_submit(tmp_path):
    store = unpacked(tmp_path, 5)
    whole, past = history.load((tmp_path / "ensemble.jsonl").read_bytes())
    final = max(place for place, (_, event) in enumerate(past) if event.kind == "queued")
    simulation = with_real_engines(whole, store)
    simulation.go_on_from(whole.signature, past[: final + 1])
    simulation.run()
    state = simulation.studies[whole.signature].state
    assert state.phase == "finished"
    assert all(member.is_refitted for member in state.model.members)


def test_worker_claims_a_selection_that_an_earlier_release_queued(tmp_path):
    unpacked(tmp_path, 5)
    head, *lines = map(json.loads, (tmp_path / "blend.jsonl").read_text().splitlines())
    written = [line["event"] for line in lines]
    last = max(place for place, event in enumerate(written) if event["kind"] == "queued")
    with mock.patch("redis.Redis", fakeredis.FakeRedis):
        connection = Connection("redis://127.0.0.1:2/0")
    redis, study = connection.redis, head["study"]
    for event in written[: last + 1]:
        redis.xadd(f"coord:study:{study}:journal", {"v": 1, "e": json.dumps(event)})
    job_id = written[last]["job"]["id"]
    redis.hset(f"coord:study:{study}:open", job_id, json.dumps(written[last]))
    redis.hset(f"coord:study:{study}:meta", mapping={"order": "stop"})
    attempt = Journal(connection).claim(study, job_id, "worker", 5)
    _, past = history.load((tmp_path / "blend.jsonl").read_bytes())
    assert events.Queued(job=attempt.job) == past[last][1]
    assert any(model.features for one in attempt.job.candidates for model in one.scored)
