"""A study file made from a study that exists: what `--from` starts with."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from coord import metrics
from coord.base import sources
from coord.client.opening import resolve_file
from coord.client.pool import encoding
from coord.client.study import Study
from coord.data import dataset, encoded_data
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.outputs import folder
from coord.planning.resolve import Loader, Resolved
from coord.schema import Data, Note, StudyFile, TrainingPlan, specfile, warning
from coord.state import StudyState, views
from coord.storage import parts

REFIT_SECONDS = 86_400  # With a limit, a blend tries its defaults right after the given trials.


def resolve(study: Study, overrides: Iterable[str]) -> Resolved:
    """On other data, it tries the study's best configurations first."""
    file, load = study_file(study, overrides := list(overrides))
    state = study.snapshot()
    resolved = resolve_file(file, load)
    has_start = any(override.startswith("search.start=") for override in overrides)
    if (data := resolved.dataset) and _has_other_data(resolved, state) and not has_start:
        seeded, _ = study_file(study, [f"search.start={state.signature}", *overrides])
        try:
            resolved = resolve_file(seeded, lambda *_: data)
        except InputError as error:  # A space of the user's may no longer hold them.
            resolved.notes.append(warning(f"it starts afresh. {error}"))
    if resolved.settings.code_folder:
        return resolved.with_settings(snapshot=state.settings.snapshot)
    return resolved


def refitted(study: Study, table: str, overrides: Iterable[str]) -> Resolved:
    """A study of that table whose only trials are the members of this one's model."""
    state = study.snapshot()
    if not (old := state.training_plan) or not state.best:
        raise InputError(f"Study {state.signature} is {state.phase}, and has no model yet.")
    jobs = [one.bag.first for one in state.bags.members()] if state.bags else []
    jobs = jobs or [job.job for job, _ in views.members(state)] or [state.best.job]
    configs = list({repr(job.config): job.config for job in jobs}.values())
    # The other sets are of the old rows' time.
    data = {k: v for k, v in state.settings.sources.items() if k not in ("valid", "test")}
    raw = _keys(state) | {"data": data | {"train": specfile.whole(table, Path.cwd())}}
    raw |= {"stop": {"trials": len(configs), "seconds": REFIT_SECONDS}}
    raw["search"] = {k: v for k, v in raw["search"].items() if k not in ("start", "iterations")}
    if not state.bags and old.space and not old.paced:  # So that no trial starts on a low rung.
        raw["search"]["min_budget"] = old.search.max_budget
    where = f"study {state.signature}"
    resolved = resolve_file(_overridden(raw, overrides, where, _home(study)))
    new = resolved.plan
    assert isinstance(new, TrainingPlan)
    # The built-in space goes by the table, and might not hold the members' values.
    each = {
        name: old.training.boosters.get(name, one).model_copy(update={"params": one.params})
        for name, one in new.training.boosters.items()
    }
    changes: dict[str, Any] = {"space": old.space, "start": list(filter(None, configs))}
    changes |= {"training": new.training.model_copy(update={"boosters": each})}
    note = Note(f"It trains the {len(configs)} configuration(s) in the model of {where}.")
    notes, plan = [*resolved.notes, note], new.model_copy(update=changes)
    resolved = replace(resolved, plan=plan, fingerprint=None, notes=notes)
    return resolved.with_settings(snapshot=state.settings.snapshot)


def _home(study: Study) -> Path:
    """The folder of the study's code. A metric that came as a function is loaded too."""
    settings = study.snapshot().settings
    if (saved := settings.snapshot) and not saved.is_commit:
        sources.from_tar(study.store.read(saved.key)).load()
    code = settings.code_folder
    return Path(code) if code and os.path.isdir(code) else Path.cwd()


def _has_other_data(resolved: Resolved, state: StudyState) -> bool:
    old, new = state.plan, resolved.plan
    if not (isinstance(old, TrainingPlan) and isinstance(new, TrainingPlan) and new.space):
        return False
    trains = (one.sources.get("train") for one in (state.settings, resolved.settings))
    has_trials = any(job.result and job.job.config for job in state.search_jobs())
    return (
        has_trials and len(set(trains)) > 1 and old.training.data.train != new.training.data.train
    )


def study_file(study: Study, overrides: Iterable[str]) -> tuple[StudyFile, Loader]:
    """Its data comes from the store, unless an override changes what the data would be."""
    state, store = study.snapshot(), study.store
    plan, raw = state.plan, _keys(state)
    training = plan.training if isinstance(plan, TrainingPlan) else None
    home = _home(study)
    where = f"study {state.signature}"
    before = specfile.parse(raw, (), where, home, {})
    file = _overridden(raw, overrides, where, home)
    file = replace(file, starts={plan.start_from: plan.start} if plan.start_from else {})

    def load(wanted: StudyFile, data: Data) -> Dataset:
        is_same = dataset.identity(wanted) == dataset.identity(before)
        if training and (large := training.data.parts):
            is_same = is_same and parts.are_whole(store, large.folder)
        if training and is_same and all(map(store.exists, training.data.keys)):
            return replace(encoded_data.stored(training, store), format=state.settings.format)
        return encoding.load(wanted, data)

    return file, load


def _overridden(raw: dict[str, Any], overrides: Iterable[str], where: str, home: Path) -> StudyFile:
    """A built-in metric has its own direction, which may not be the earlier metric's."""
    overrides, plain = list(overrides), {k: v for k, v in raw.items() if k != "direction"}
    file = specfile.parse(plain, overrides, where, home, {})
    if file.spec.data and not metrics.is_custom(file.spec.metric or ""):
        return file
    return specfile.parse(raw, overrides, where, home, {})


def _keys(state: StudyState) -> dict[str, Any]:
    raw = folder.study_file(state)
    # A built-in space is left to be built again, around whatever the overrides fix.
    if state.has_built_in_space or not state.plan.space:
        del raw["space"]
    return raw
