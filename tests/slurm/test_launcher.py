"""The loop of `coord launch --auto`, on a queue that is a list."""

import itertools
import threading
from types import SimpleNamespace

import pytest

from coord.errors import CoordError
from coord.slurm import launcher, queue
from coord.slurm.scaling import Decision

REQUEST = queue.Request(pool="cpu", minutes=10, cpus=1)
EMPTY_FLEET = SimpleNamespace(
    journal=SimpleNamespace(active=set), roster=SimpleNamespace(workers=list, quotas=dict)
)


def pending(job_id):
    return queue.Job(id=job_id, pool="cpu", state="pending", reason="")


@pytest.fixture
def slurm(monkeypatch, tmp_path):
    slurm = SimpleNamespace(jobs=[], cancelled=[])
    ids = map(str, itertools.count(1))

    def submit(request, count):
        job_ids = list(itertools.islice(ids, count))
        slurm.jobs += map(pending, job_ids)
        return job_ids

    monkeypatch.setenv("COORD_HOME", str(tmp_path))
    monkeypatch.setattr(launcher, "REDIS_SECONDS", 0)
    monkeypatch.setattr(launcher, "SLURM_SECONDS", -1)
    monkeypatch.setattr(queue, "submit", submit)
    monkeypatch.setattr(queue, "jobs", lambda pool: list(slurm.jobs))
    monkeypatch.setattr(queue, "cancel", slurm.cancelled.extend)
    return slurm


def test_launcher_gives_up_after_three_jobs_end_with_no_worker(slurm):
    def decide(jobs, *_):
        slurm.jobs.clear()
        return Decision(submit=0 if jobs else 1, cancel=[])

    loop = launcher.Launcher(EMPTY_FLEET, REQUEST, SimpleNamespace(decide=decide))
    with pytest.raises(CoordError, match=r"3 jobs ended before their worker joined.*/3_0_log"):
        loop.run(threading.Event())


def test_launcher_cancels_only_the_jobs_that_it_submitted(slurm):
    slurm.jobs.append(pending("by hand"))
    stop = threading.Event()
    decisions = [Decision(submit=2, cancel=[]), Decision(submit=0, cancel=["by hand", "2"])]

    def decide(*_):
        if len(decisions) == 1:
            stop.set()
        return decisions.pop(0)

    launcher.Launcher(EMPTY_FLEET, REQUEST, SimpleNamespace(decide=decide)).run(stop)
    assert slurm.cancelled == ["2", "1"]  # The first when it is spare, the other at the end.
