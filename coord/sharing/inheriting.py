"""A new study takes over the search of a finished one that differs only in data.test or final."""

import logging
from contextlib import suppress

from coord.backend import Replay
from coord.local.link import Link
from coord.planning.resolve import Resolved
from coord.schema import BlendPlan, TrainingPlan, events
from coord.state import FINAL, StudyState
from coord.storage import NotStored, checkpoints

log = logging.getLogger(__name__)

EARLIER = f"{FINAL}earlier-"  # So that the new study has a final job of its own.
REFIT_COST = 2.0  # In folds.


def search_key(plan: TrainingPlan) -> str:
    data = plan.training.data.model_copy(update={"test": None})
    changes = {"ensemble": 1, "refit": False, "costs": None, "max_latency_ms": None}
    changes |= {"refit_weight": 0} if isinstance(plan, BlendPlan) else {}
    training = plan.training.model_copy(update={"data": data})
    return "search-" + plan.model_copy(update=changes | {"training": training}).signature()


def inherit(link: Link, resolved: Resolved) -> None:
    """Copy that study's journal and files, if there is one. The study is then to be submitted."""
    plan = resolved.plan
    if not isinstance(plan, TrainingPlan):
        return
    found, new = link.journal.recall(search_key(plan)), plan.signature()
    replay = Replay(found.plan.signature() if found else new)
    old = replay.catch_up(link.journal)
    if (
        not old.exists
        or old.phase != "finished"
        or old.training_plan.training.data.units != plan.training.data.units
    ):
        return
    renamed = _Renaming(old.signature, new)
    for key in link.store.sizes(checkpoints.root(old.signature)):
        with suppress(NotStored):
            link.store.write(renamed.key(key), link.store.read(key))
    history: events.History = []
    was = old.training_plan
    credit = _refit_seconds(old) * ((plan.refit, plan.refits) > (was.refit, was.refits))
    for at, event in replay.history:
        if isinstance(event, events.Submitted):
            changes: dict[str, object] = {
                "plan": plan,
                "fingerprint": None,
                "sizes": resolved.sizes,
            }
            changes |= {"planning_seconds": event.planning_seconds - credit}
            history.append((at, event.model_copy(update=changes)))
        elif not isinstance(event, events.Erased) and (plan.refits or not _is_of_refit(old, event)):
            history.append((at, renamed.event(event)))
    if link.journal.restore(new, history):
        log.warning("Study %s reuses the %d trials of study %s.", new, old.trials, old.signature)


def _is_of_refit(state: StudyState, event: events.Event) -> bool:
    name = event.job.id if isinstance(event, events.Queued) else getattr(event, "job", None)
    return name in state.jobs and state.jobs[name].job.kind == "refit"


def _refit_seconds(state: StudyState) -> float:
    """What a blend needs beyond the time that it has spent."""
    members = state.bags.members() if state.bags else []
    return sum(REFIT_COST * one.bag.done[0].seconds + 0.5 for one in members)


class _Renaming:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = (f"{checkpoints.root(one)}/" for one in (old, new))

    def key(self, key: str) -> str:
        return self._new + key.removeprefix(self._old).replace(FINAL, EARLIER, 1)

    def event(self, event: events.Event) -> events.Event:
        return type(event).model_validate(self._within(event.model_dump(), ""))

    def _within(self, value: object, field: str) -> object:
        if isinstance(value, dict) and field not in ("config", "settings"):
            return {name: self._within(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._within(item, field) for item in value]
        if isinstance(value, str) and value.startswith(self._old):
            return self.key(value)
        is_final = isinstance(value, str) and field in ("id", "job") and value.startswith(FINAL)
        return str(value).replace(FINAL, EARLIER, 1) if is_final else value
