"""A new study takes over the search of a finished one that differs only in data.test or final."""

import logging
from contextlib import suppress
from typing import Any

from coord.backend import Replay
from coord.local.link import Link
from coord.planning.resolve import Resolved
from coord.schema import Event, History, SelectionJob, TrainingPlan, events
from coord.schema.jobs import is_of_final_stage
from coord.state import StudyState
from coord.storage import NotStored, checkpoints

log = logging.getLogger(__name__)

# What a refit beside the folds is allowed, in folds and in seconds beyond those.
REFIT_FOLDS, REFIT_SECONDS = 2.0, 0.5


def search_key(plan: TrainingPlan) -> str:
    """Return a key that is the same for all plans that can share a search."""
    data = plan.training.data.model_copy(update={"test": None})
    changes = {
        "training": plan.training.model_copy(update={"data": data}),
        "ensemble": 1,
        "refit": False,
        "refit_weight": 0,
        "costs": None,
        "speed": "best",
        "max_latency_ms": None,
    }
    return "search-" + plan.model_copy(update=changes).signature()


def inherit(link: Link, resolved: Resolved) -> None:
    """Copy that study's journal and files, if there is one. The study is then to be submitted."""
    plan = resolved.plan
    if not isinstance(plan, TrainingPlan):
        return
    submitted = link.journal.recall(search_key(plan))
    if not submitted:
        return
    replay = Replay(submitted.plan.signature())
    old = replay.catch_up(link.journal)
    if not old.exists or old.phase != "finished":
        return
    if old.training_plan.training.data.units != plan.training.data.units:
        return
    signature = plan.signature()
    move = _Move(old.signature, signature)
    for key in link.store.sizes(checkpoints.root(old.signature)):
        with suppress(NotStored):
            link.store.write(move.key(key), link.store.read(key))
    if link.journal.restore(signature, _history(replay, resolved, plan, move)):
        said = "Study %s reuses the %d trials of study %s."
        log.warning(said, signature, old.trials, old.signature)


def _history(replay: Replay, resolved: Resolved, plan: TrainingPlan, move: "_Move") -> History:
    """Return the old study's events as the new one's. That selects its own members at its end."""
    old = replay.state
    history: History = []
    extra_seconds = 0.0
    if plan.refit_weight and not old.training_plan.refits:
        extra_seconds = _refit_seconds(old)
    for at, event in replay.history:
        if isinstance(event, events.Submitted):
            changes = {
                "plan": plan,
                "fingerprint": None,
                "sizes": resolved.sizes,
                "planning_seconds": event.planning_seconds - extra_seconds,
            }
            history.append((at, event.model_copy(update=changes)))
        elif not isinstance(event, events.Erased) and not _is_of_last_selection(old, event):
            history.append((at, move.event(event)))
    return history


def _is_of_last_selection(state: StudyState, event: Event) -> bool:
    job_id = event.job.id if isinstance(event, events.Queued) else getattr(event, "job", "")
    return is_of_final_stage(job_id) and isinstance(state.jobs[job_id].job, SelectionJob)


def _refit_seconds(state: StudyState) -> float:
    """Return the time that the members' refits need, beyond what the search has spent."""
    trials = state.member_trials()
    return sum(REFIT_FOLDS * trial.scored[0].seconds + REFIT_SECONDS for trial in trials)


class _Move:
    """Moves keys from one study's folder in the store to another's."""

    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = f"{checkpoints.root(old)}/", f"{checkpoints.root(new)}/"

    def key(self, key: str) -> str:
        return self._new + key.removeprefix(self._old)

    def event(self, event: Event) -> Any:
        return type(event).model_validate(self._moved(event.model_dump()))

    def _moved(self, value: Any, field: str = "") -> Any:
        if isinstance(value, dict) and field not in ("config", "settings"):  # Those are the user's.
            return {name: self._moved(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._moved(item, field) for item in value]
        if isinstance(value, str) and value.startswith(self._old):
            return self.key(value)
        return value
