"""Time without a worker or without Redis is no search time, and kills no job."""

import time
from unittest import mock

import fakeredis
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coord.backend import Connection, Journal, Outage, Replay, Roster, Worker
from coord.backend.fleet import obstacle
from coord.schema import events
from tests.backend.test_journal import new_study, outcome, submitted
from tests.support.rig import wait_for
from workers import succession
from workers.heartbeat import Heartbeat

LEASE = 8


class Redis:
    """The journal's Lua, on a clock that the test moves."""

    def __init__(self):
        self.now = 1.7e9
        with mock.patch("redis.Redis", fakeredis.FakeRedis):
            self.journal = Journal(Connection("redis://127.0.0.1:1/9"))

    def study(self, *jobs):
        self.journal.lead("leader", 1e9, renew=False)
        return new_study(self.journal, *jobs)

    def run(self, study, seconds, beating=()):
        """Let time pass, with a coordinator that reaps."""
        for _ in range(round(seconds / 0.5)):
            self.now += 0.5
            self.journal.reap(study)
            for attempt in beating:
                assert self.journal.beat(attempt) == "run"

    def state(self, study):
        return Replay(study).catch_up(self.journal)


@pytest.fixture
def redis(monkeypatch):
    redis = Redis()
    redis.journal.connection.redis.flushdb()
    monkeypatch.setattr(time, "time", lambda: redis.now)
    return redis


def test_wait_for_a_dead_workers_lease_is_no_search_time(redis):
    study = redis.study("a")
    redis.run(study, 5, [redis.journal.claim(study, "a", "dead", LEASE)])
    redis.run(study, 7.5)
    waiting = redis.state(study)
    assert waiting.running() and waiting.search_seconds(redis.now) == pytest.approx(6)
    redis.run(study, 1)
    released = redis.state(study)
    assert released.search_seconds(redis.now) == pytest.approx(5)
    assert released.jobs["a"].crashes == 1


def test_cancelling_after_a_worker_died_keeps_the_time_for_the_next_submit(redis):
    study = redis.study("a")
    redis.run(study, 3, [redis.journal.claim(study, "a", "dead", LEASE)])
    redis.now += 3600
    redis.journal.tell(study, events.Ended(state="cancelled", reason=""))
    assert redis.state(study).search_seconds(redis.now) == pytest.approx(3.5)


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(3, 90_000)), min_size=1, max_size=5))
def test_outages_of_any_length_take_no_lease_and_half_a_second_of_search_each(redis, spells):
    study = redis.study("a")
    attempt = redis.journal.claim(study, "a", "worker", LEASE)
    for work, outage in spells:
        redis.run(study, work, [attempt])
        redis.now += outage
        redis.run(study, 3)  # The coordinator is back before the worker is.
        assert redis.journal.beat(attempt) == "run"
    redis.journal.finish(attempt, outcome(attempt, 1))
    state, worked = redis.state(study), sum(work + 0.5 for work, _ in spells)
    assert (state.jobs["a"].attempt, state.jobs["a"].crashes) == (1, 0)
    assert state.jobs["a"].seconds == pytest.approx(worked, abs=0.01)
    assert state.search_seconds(redis.now) == pytest.approx(worked, abs=0.01)


def test_worker_that_died_during_an_outage_still_loses_its_lease(redis):
    study = redis.study("a")
    redis.run(study, 1, [redis.journal.claim(study, "a", "dead", LEASE)])
    redis.now += 600
    redis.run(study, LEASE)
    assert redis.state(study).jobs["a"].crashes == 1


@pytest.mark.parametrize(("is_cut_off", "crashes"), [(True, 0), (False, 1)])
def test_worker_that_could_not_reach_redis_takes_back_its_jobs_death(redis, is_cut_off, crashes):
    study = redis.study("a")
    heartbeat = Heartbeat(redis.journal, redis.journal.claim(study, "a", "worker", LEASE), LEASE)
    if is_cut_off:
        with mock.patch.object(redis.journal, "beat", side_effect=Outage):
            assert heartbeat.beat() == "run"
    redis.run(study, LEASE + 1)
    assert [heartbeat.beat(), heartbeat.beat()] == ["lost", "lost"]
    assert redis.state(study).jobs["a"].crashes == crashes
    assert redis.journal.claim(study, "a", "worker", LEASE, crashes=crashes)


def worker(name, pid=1):
    about = {"pool": "cpu", "host": "here", "slots": 1, "threads": 1, "resources": {"CPU": 1}}
    return Worker(name=name, pid=pid, allow_code=True, **about)


def test_local_worker_hands_back_the_jobs_of_the_one_that_it_replaces(redis):
    study, roster = redis.study("a", "b"), Roster(redis.journal.connection)
    for job, one in ("a", worker("dead", pid=2**22 + 1)), ("b", worker("alive")):
        roster.announce(one, LEASE)
        redis.journal.claim(study, job, one.name, LEASE)
    succession.release_dead(redis.journal, roster, worker("new"))
    assert [job.state for job in redis.state(study).jobs.values()] == ["queued", "running"]
    assert [one.name for one in roster.workers()] == ["alive"]


def test_study_waits_and_says_why_when_its_workers_are_of_an_earlier_release(redis):
    described = worker("old").model_dump_json(exclude={"journal_format"})
    redis.journal.connection.call("announce", "old", described, LEASE)
    workers, study = Roster(redis.journal.connection).workers(), submitted()
    assert 'earlier coord: "old"' in obstacle(study.plan, study.settings, workers).message
    assert not obstacle(study.plan, study.settings, [*workers, worker("new")])


def test_only_a_job_of_the_final_stage_starts_once_its_study_is_stopping(redis):
    study = redis.study("0-fold1", "1-refit", "final-refit-0")
    for job in "0-fold1", "final-refit-0":
        redis.journal.release(redis.journal.claim(study, job, "dead", LEASE), "crashed")
    redis.journal.decide(study, "leader", 1, [events.Stopping(reason="time")])
    jobs = redis.state(study).jobs
    claimed = [job for job in jobs if redis.journal.claim(study, job, "new", LEASE)]
    assert claimed == ["final-refit-0"]


@pytest.mark.stack
def test_lease_outlasts_a_real_redis_that_is_down_for_longer(fleet):
    server, lease = fleet.redis(), 2
    fleet.journal.lead("leader", 600, renew=False)
    study = new_study(fleet.journal, "a")
    attempt = fleet.journal.claim(study, "a", "worker", lease)
    fleet.journal.reap(study)
    server.kill()
    killed = time.monotonic()
    wait_for(lambda: time.monotonic() > killed + lease, "the lease to end")
    fleet.redis()
    fleet.journal.reap(study)
    assert fleet.journal.beat(attempt) == "run"
    assert isinstance(fleet.entries(study)[-1].event, events.Stalled)
