"""A refit whose worker is lost is not given up when stop.seconds runs out."""

import pytest

from coord.client import resolve
from coord.schema import RefitResult, SelectionJob, events
from tests.coordinator.test_folds import simulate, trainer
from tests.support import samples


@pytest.fixture
def refitting():
    """A study of 12 s, its running refit, and a time after its end."""
    resolved = resolve({"data": {"train": samples.frame("binary", 2000, 0), "label": "y"}})
    simulation, study = simulate(resolved, trainer(), seconds=12)
    while not (refits := [job for job in study.state.running() if job.job.kind == "refit"]):
        assert simulation.step()
    return study, refits[0], simulation.now + 12


def stops(study, now):
    return any(isinstance(event, events.Stopping) for event in study.review(now))


def test_late_refit_is_stopped_unless_it_has_gone_silent(refitting):
    study, refit, late = refitting
    study.apply(
        refit.started, events.Queued(job=SelectionJob(id="x", kind="selection", candidates=[]))
    )
    study.apply(refit.started, events.Started(job="x", attempt=1, worker="other"))
    study.state.beats = {job.job.id: late for job in study.state.running()}
    assert stops(study, late)
    study.state.beats[refit.job.id] = refit.started
    assert not stops(study, late)


def test_refit_that_starts_again_runs_to_its_end(refitting):
    study, refit, late = refitting
    name, result = refit.job.id, RefitResult(model="refit", rounds=1)
    study.apply(late, events.Released(job=name, attempt=1, cause="silent", seen=late))
    assert not stops(study, late)
    study.apply(late, events.Started(job=name, attempt=2, worker="other"))
    assert not stops(study, late + 3)
    study.apply(late + 3, events.Finished(job=name, attempt=2, result=result))
    assert stops(study, late + 3)


def test_study_that_is_stopping_waits_for_a_lost_refit_that_it_must_ship():
    data = {"train": samples.frame("binary", 2000, 0), "label": "y"}
    resolved = resolve({"data": data, "final": {"refit": True}})
    simulation, study = simulate(resolved, trainer(), seconds=12)
    while not any(job.job.kind == "refit" for job in study.state.running()):
        assert simulation.step()
    now, lost = simulation.now, study.state.running()
    assert study.state.stopping
    for job in lost:
        study.apply(now, events.Released(job=job.job.id, attempt=1, cause="silent", seen=now))
    assert not study.review(now)
    waiting = [job for job in study.state.open.values() if study.state.may_start(job)]
    assert set(lost) <= set(waiting)
    for job in waiting:
        result = RefitResult(model="refit", rounds=job.job.budget)
        study.apply(now + 9, events.Started(job=job.job.id, attempt=2, worker="other"))
        study.apply(now + 10, events.Finished(job=job.job.id, attempt=2, result=result))
    [final] = study.review(now + 10)
    assert final.job.is_final and all(candidate.refit for candidate in final.job.candidates)
