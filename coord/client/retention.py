"""What `coord clean` removes. It plans first, so that a dry run is the real code."""

import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from coord.backend import Replay
from coord.local.link import Link
from coord.schema import Plan, Settings
from coord.state import StudyState, views
from coord.storage import checkpoints


@dataclass(frozen=True)
class Rule:
    """A study is cleaned if it has ended and meets every part that is given."""

    studies: Collection[str] = ()
    states: Collection[str] = ()
    older_than: float = 0  # Seconds since its last event.
    keep_last: int = 0
    delete_models: bool = False


@dataclass(frozen=True)
class Removal:
    study: str
    name: str | None
    state: str
    whole: bool
    sizes: dict[str, int]  # By key in the store.


def model_keys(state: StudyState) -> set[str]:
    """Return the files of the study's model, and of the trials that a later one may choose."""
    keys = set()
    for job_id in state.needed_jobs():
        result = state.jobs[job_id].result
        if result:
            keys.update(result.keys)
    for trial in state.candidates.live.values():
        keys.update(key for model in trial.retrained.values() for key in model.keys)
    return keys | {checkpoints.predictions(key) for key in keys}


def plan(link: Link, rule: Rule) -> list[Removal]:
    now, names = link.connection.now(), list(link.journal.names())
    removals: list[Removal] = []
    chosen: list[StudyState] = []
    for signature in names[: max(0, len(names) - rule.keep_last)]:
        if rule.studies and signature not in rule.studies:
            continue
        replay = Replay(signature)
        state = replay.catch_up(link.journal)
        is_wanted = state.ended and (not rule.states or state.phase in rule.states)
        if is_wanted and now - replay.history[-1][0] >= rule.older_than:
            chosen.append(state)
    gone = {state.signature for state in chosen}
    in_use = _in_use(link, set(names) - gone) if rule.delete_models else set()
    for state in chosen:
        sizes = link.store.sizes(checkpoints.root(state.signature))
        if rule.delete_models:
            for key in _shared(state.plan, state.settings) - in_use:
                if found := link.store.sizes(key):
                    sizes[key] = sum(found.values())
                in_use.add(key)  # So that it is counted once.
        else:
            kept = model_keys(state)
            sizes = {key: size for key, size in sizes.items() if key not in kept}
        if sizes or rule.delete_models:
            about = state.signature, state.settings.name, state.phase
            removals.append(Removal(*about, rule.delete_models, sizes))
    return removals


def apply(link: Link, removals: list[Removal]) -> list[Removal]:
    """Returns those that were done: a study that was submitted since the plan is left alone."""
    done = []
    for removal in removals:
        if removal.study not in link.journal.active():
            done.append(removal)
            if removal.whole:
                remove(link, removal.study)
            else:
                for key in removal.sizes:
                    link.store.remove(key)
    shared = {key for one in done for key in one.sizes if not key.startswith("studies/")}
    for key in shared - _in_use(link, link.journal.names()) if shared else ():
        link.store.remove(key)
    return done


def remove(link: Link, signature: str) -> None:
    """The journal goes first: no study may be left that names a missing model."""
    link.journal.erase(signature)
    shutil.rmtree(views.folder(signature), ignore_errors=True)
    link.store.remove(checkpoints.root(signature))


def _in_use(link: Link, studies: Iterable[str]) -> set[str]:
    submitted = filter(None, map(link.journal.submitted, studies))
    return {key for one in submitted for key in _shared(one.plan, one.settings)}


def _shared(plan: Plan, settings: Settings) -> set[str]:
    return {*checkpoints.shared_keys(plan, settings), *checkpoints.shared_folders(plan)}
