"""A study file made from a study that exists: what `--from` starts with."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from coord import metrics
from coord.base import sources, usercode
from coord.client import trust
from coord.client.opening import resolve_file
from coord.client.pool import encoding
from coord.client.study import Study
from coord.data import dataset, encoded_data
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.outputs import folder
from coord.planning.resolve import Loader, Resolved
from coord.schema import Data, Plan, StudyFile, TrainingPlan, specfile, warning
from coord.state import StudyState
from coord.storage import parts


def resolve(study: Study, overrides: Iterable[str], allow_code: bool = False) -> Resolved:
    """On other data, it tries the study's best configurations first."""
    overrides = list(overrides)
    file, load = study_file(study, overrides, allow_code)
    state = study.snapshot()
    resolved = resolve_file(file, load)
    has_start = any(override.startswith("search.start=") for override in overrides)
    if (data := resolved.dataset) and _has_other_data(resolved, state) and not has_start:
        seeded, _ = study_file(study, [f"search.start={state.signature}", *overrides], allow_code)
        try:
            resolved = resolve_file(seeded, lambda *_: data)
        except InputError as error:  # A space of the user's may no longer hold them.
            resolved.notes.append(warning(f"it starts afresh. {error}"))
    return with_code_of(state, resolved)


def with_code_of(state: StudyState, resolved: Resolved) -> Resolved:
    """Give a study that was made from another that one's code, unless its files are to be run.

    Those may have been edited since, and then it is a study of what they hold now.
    """
    if not resolved.plan.runs_code or resolved.study.metric_code:
        return resolved
    snapshot = state.settings.snapshot
    if snapshot and snapshot.is_commit:
        return resolved.with_code(state.plan.code).with_settings(snapshot=snapshot)
    is_only_on_workers = not resolved.plan.code and _names_same_code(resolved.plan, state.plan)
    return resolved.with_code(state.plan.code) if is_only_on_workers else resolved


def _names_same_code(one: Plan, other: Plan) -> bool:
    named = {"function", "command", "metric"}
    return one.model_dump(include=named) == other.model_dump(include=named)


def parsed(
    study: Study, raw: dict[str, Any], overrides: Iterable[str], allow_code: bool
) -> StudyFile:
    """Return the study file that has a stored study's `raw` keys, if its code may run."""
    state = study.snapshot()
    file = _overridden(raw, overrides, f"study {state.signature}", _home(state))
    trust.require(state, file.spec, allow_code)
    saved = state.settings.snapshot
    if not saved or saved.is_commit or file.spec.metric != state.plan.metric:
        return file
    metric = sources.from_tar(study.store.read(saved.key))  # It was given as a function.
    with usercode.running(file.folder):
        metric.load()
    return replace(file, metric_code=metric)


def _home(state: StudyState) -> Path:
    """Return the folder of the study's code."""
    code = state.settings.code_folder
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


def study_file(
    study: Study, overrides: Iterable[str], allow_code: bool = False
) -> tuple[StudyFile, Loader]:
    """Its data comes from the store, unless an override changes what the data would be."""
    state, store = study.snapshot(), study.store
    plan, raw = state.plan, keys(state)
    training = plan.training if isinstance(plan, TrainingPlan) else None
    file = parsed(study, raw, overrides, allow_code)
    before = specfile.parse(raw, (), file.where, file.folder, {})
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


def keys(state: StudyState) -> dict[str, Any]:
    """Return the keys of a study file that gives this study."""
    raw = folder.study_file(state)
    # A built-in space is left to be built again, around whatever the overrides fix.
    if state.has_built_in_space or not state.plan.space:
        del raw["space"]
    return raw
