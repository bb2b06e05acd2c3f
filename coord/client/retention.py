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
    chosen = _chosen(link, rule)
    if not rule.delete_models:
        removals = [_unneeded_files(link, state) for state in chosen]
        return [removal for removal in removals if removal.sizes]
    staying = set(link.journal.names()) - {state.signature for state in chosen}
    counted = _in_use(link, staying)
    removals = []
    for state in chosen:
        sizes = link.store.sizes(checkpoints.root(state.signature))
        for key in _shared(state.plan, state.settings) - counted:
            files = link.store.sizes(key)
            if files:
                sizes[key] = sum(files.values())
            counted.add(key)
        removals.append(Removal(state.signature, state.settings.name, state.phase, True, sizes))
    return removals


def apply(link: Link, removals: list[Removal]) -> list[Removal]:
    """Return those that were done. A study that was submitted since the plan is left alone."""
    done = []
    for removal in removals:
        if removal.study in link.journal.active():
            continue
        done.append(removal)
        if removal.whole:
            remove(link, removal.study)
        else:
            for key in removal.sizes:
                link.store.remove(key)
    shared = {key for removal in done for key in removal.sizes if not key.startswith("studies/")}
    if shared:
        for key in shared - _in_use(link, link.journal.names()):
            link.store.remove(key)
    return done


def remove(link: Link, signature: str) -> None:
    """The journal goes first: no study may be left that names a missing model."""
    link.journal.erase(signature)
    shutil.rmtree(views.folder(signature), ignore_errors=True)
    link.store.remove(checkpoints.root(signature))


def _chosen(link: Link, rule: Rule) -> list[StudyState]:
    now, signatures = link.connection.now(), list(link.journal.names())
    chosen = []
    for signature in signatures[: max(0, len(signatures) - rule.keep_last)]:
        if rule.studies and signature not in rule.studies:
            continue
        replay = Replay(signature)
        state = replay.catch_up(link.journal)
        if not state.ended or (rule.states and state.phase not in rule.states):
            continue
        last_event_at, _ = replay.history[-1]
        if now - last_event_at >= rule.older_than:
            chosen.append(state)
    return chosen


def _unneeded_files(link: Link, state: StudyState) -> Removal:
    kept, sizes = model_keys(state), link.store.sizes(checkpoints.root(state.signature))
    unneeded = {key: size for key, size in sizes.items() if key not in kept}
    return Removal(state.signature, state.settings.name, state.phase, False, unneeded)


def _in_use(link: Link, studies: Iterable[str]) -> set[str]:
    """Return the shared files and folders that those studies need."""
    keys = set()
    for study in studies:
        submitted = link.journal.submitted(study)
        if submitted:
            keys |= _shared(submitted.plan, submitted.settings)
    return keys


def _shared(plan: Plan, settings: Settings) -> set[str]:
    return {*checkpoints.shared_keys(plan, settings), *checkpoints.shared_folders(plan)}
