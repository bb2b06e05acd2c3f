"""The journal's Lua against fakeredis and a real Redis."""

import itertools
from contextlib import ExitStack
from unittest import mock

import fakeredis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coord.backend.connection import Connection
from coord.backend.journal import Fenced, Journal, Replay
from coord.client import resolve
from coord.errors import CoordError
from coord.schema import TrialJob, TrialResult, events
from tests.support import trials
from tests.support.rig import Fleet, wait_for

numbers = itertools.count()


@pytest.fixture(
    scope="module", params=["fakeredis", pytest.param("redis", marks=pytest.mark.stack)]
)
def journal(request, tmp_path_factory):
    with ExitStack() as stack:
        if request.param == "redis":
            fleet = stack.enter_context(Fleet(tmp_path_factory.mktemp("journal")))
            fleet.redis()
            journal = fleet.journal
        else:
            with mock.patch("redis.Redis", fakeredis.FakeRedis):
                journal = Journal(Connection("redis://127.0.0.1:1/0"))
        journal.lead("leader", 600, renew=False)
        yield journal


def submitted():
    resolved = resolve(trials.study("random", {}))
    return events.Submitted(plan=resolved.plan, settings=resolved.settings)


def new_study(journal, *jobs):
    study = f"{next(numbers):016x}"
    journal.tell(study, submitted())
    queued = [events.Queued(job=TrialJob(id=j, trial=i, budget=1)) for i, j in enumerate(jobs)]
    assert journal.decide(study, "leader", 1, queued)
    return study


def outcome(attempt, value):
    result = None if value is None else TrialResult(value=value)
    return events.Finished(job=attempt.job.id, attempt=attempt.number, result=result)


def test_first_result_counts_and_a_dead_attempts_error_does_not(journal):
    study = new_study(journal, "a")
    first = journal.claim(study, "a", "w1", 0.001)
    assert journal.claim(study, "a", "w2", 60) is None
    second = wait_for(lambda: journal.reap(study) or journal.claim(study, "a", "w2", 60), "a reap")
    assert (journal.beat(first), journal.beat(second)) == ("lost", "run")
    assert not journal.finish(first, outcome(first, None))
    assert journal.finish(first, outcome(first, 1))
    assert not journal.finish(second, outcome(second, 2))
    assert journal.beat(second) == "lost"
    assert Replay(study).catch_up(journal).jobs["a"].result.value == 1


def test_message_from_before_a_crash_claims_nothing(journal):
    study = new_study(journal, "a")
    journal.release(journal.claim(study, "a", "w", 60, crashes=0), "returned")
    journal.release(journal.claim(study, "a", "w", 60, crashes=0), "crashed")
    assert journal.claim(study, "a", "w", 60, crashes=0) is None
    last = journal.claim(study, "a", "w", 60, crashes=1)
    assert last.number == 3
    journal.finish(last, outcome(last, None))
    assert journal.decide(study, "leader", 1, [events.Queued(job=last.job)])
    assert journal.claim(study, "a", "w", 60, crashes=0)


def test_only_the_leader_writes_and_only_on_the_latest_settings(journal):
    study, end = new_study(journal), [events.Ended(state="finished", reason="")]
    with pytest.raises(Fenced):
        journal.decide(study, "deposed", 1, end)
    assert not journal.lead("standby", 600, renew=False)
    journal.tell(study, submitted())
    assert not journal.decide(study, "leader", 1, end)
    assert journal.decide(study, "leader", 2, end)


def test_plan_is_written_in_the_newest_format_when_submitted_and_when_restored(journal):
    study, copy = new_study(journal), "0123456789abcdef"
    replay = Replay(study)
    replay.catch_up(journal)
    journal.restore(copy, replay.history)
    for one in study, copy:
        [(_, entry)] = journal.connection.redis.xrange(f"coord:study:{one}:journal", count=1)
        assert int(entry["v"]) == events.FORMAT


def test_journal_of_a_newer_format_is_refused(journal):
    study = new_study(journal)
    journal.connection.redis.xadd(f"coord:study:{study}:journal", {"v": 99, "e": "{}"})
    with pytest.raises(CoordError, match=r"format 99.*Upgrade coord"):
        Replay(study).catch_up(journal)


def test_signature_cannot_name_another_key(journal):
    with pytest.raises(CoordError, match="not a signature"):
        journal.tell("x:journal", events.Paused())


ACTIONS = ["claim", "claim", "finish", "fail", "release", "reap", "pause", "submit", "cancel"]


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 50)), min_size=15, max_size=60))
def test_in_any_order_of_writes_the_fold_agrees_with_what_redis_accepted(journal, actions):
    study, attempts, accepted = new_study(journal, "a", "b", "c"), [], {}
    for action, pick in actions:
        attempt = attempts[pick % len(attempts)] if attempts else None
        if action == "claim":
            claimed = journal.claim(study, "abc"[pick % 3], "w", 60 if pick % 2 else 1e-6)
            attempts += [claimed] if claimed else []
        elif action in ("finish", "fail") and attempt:
            event = outcome(attempt, pick if action == "finish" else None)
            if journal.finish(attempt, event):
                assert event.job not in accepted
                accepted[event.job] = event
        elif action == "release" and attempt:
            journal.release(attempt, "crashed")
        elif action == "reap":
            journal.reap(study)
        elif action in ("pause", "submit", "cancel"):
            ended = events.Ended(state="cancelled", reason="")
            journal.tell(
                study, {"pause": events.Paused(), "cancel": ended}.get(action) or submitted()
            )
    state = Replay(study).catch_up(journal)
    assert {name: job.outcome for name, job in state.jobs.items() if job.outcome} == accepted
    assert set(state.open) == set(journal.connection.redis.hkeys(f"coord:study:{study}:open"))
    owners = {(a.job.id, a.number) for a in attempts if journal.beat(a) != "lost"}
    assert owners == {(job.job.id, job.attempt) for job in state.running()}
    assert journal.decide(study, "leader", state.revision, [])
    for name, job in state.open.items():
        if job.state == "queued" and not state.paused:
            assert not (job.crashes and journal.claim(study, name, "w", 60, job.crashes - 1))
            assert journal.claim(study, name, "w", 60, job.crashes)
