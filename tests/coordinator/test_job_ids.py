"""A job's id is new in its study, or the coordinator would propose that job for ever."""

from types import SimpleNamespace

import pytest

from coord.backend import Replay
from coord.client import resolve
from coord.sharing import inheriting
from coord.storage import Store
from tests.coordinator.test_folds import simulate, trainer
from tests.support import samples


def blend(**final):
    return resolve(
        {"data": {"train": samples.frame("binary", 200, 0), "label": "y"}, "final": final}
    )


def reused_journal(old, resolved, tmp_path, monkeypatch):
    """Return the journal that a study starts with, if it reuses the search of that simulation."""
    [(signature, scheduler)] = old.studies.items()

    def catch_up(replay, journal):
        replay.state, replay.history = scheduler.state, old.journals[signature]
        return replay.state

    monkeypatch.setattr(Replay, "catch_up", catch_up)
    restored = {}
    _, submitted = old.journals[signature][0]
    journal = SimpleNamespace(recall=lambda key: submitted, restore=restored.setdefault)
    inheriting.inherit(SimpleNamespace(journal=journal, store=Store(str(tmp_path))), resolved)
    return restored[resolved.plan.signature()]


def test_blend_that_ran_twice_is_reused_and_searched_further(tmp_path, monkeypatch):
    first, second = blend(), blend(refit=False)
    old, _ = simulate(first, trainer(), trials=2)
    old.run()
    old.submit(first.plan, with_trials(first, 3))
    old.run()

    new, _ = simulate(second, trainer())
    new.go_on_from(second.plan.signature(), reused_journal(old, second, tmp_path, monkeypatch))
    state = new.submit(second.plan, with_trials(second, 4)).state
    new.run()
    assert (state.phase, state.trials) == ("finished", 4)


def with_trials(resolved, trials):
    stop = resolved.settings.stop.model_copy(update={"trials": trials})
    return resolved.with_settings(stop=stop).settings


def test_job_that_is_proposed_twice_is_an_error(monkeypatch):
    simulation, scheduler = simulate(blend(), trainer(), trials=2)
    simulation.step()
    job = scheduler.state.search_jobs()[0].job
    monkeypatch.setattr(scheduler.search, "propose", lambda trial, limits: job)
    with pytest.raises(ValueError, match=f"job {job.id} was proposed twice"):
        scheduler.propose()
