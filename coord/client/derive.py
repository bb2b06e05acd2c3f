"""A study file made from a study that exists: what `--from` starts with."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from coord.client.opening import resolve_file
from coord.client.study import Study
from coord.data import dataset, encoded_data
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.outputs import folder
from coord.planning.resolve import Loader, Resolved
from coord.schema import Data, StudyFile, TrainingPlan, specfile, warning
from coord.state import StudyState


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


def _has_other_data(resolved: Resolved, state: StudyState) -> bool:
    old, new = state.plan, resolved.plan
    if not (isinstance(old, TrainingPlan) and isinstance(new, TrainingPlan) and new.space):
        return False
    sources = (one.sources.get("train") for one in (state.settings, resolved.settings))
    has_trials = any(job.result and job.job.config for job in state.search_jobs())
    return (
        has_trials and len(set(sources)) > 1 and old.training.data.train != new.training.data.train
    )


def study_file(study: Study, overrides: Iterable[str]) -> tuple[StudyFile, Loader]:
    """Its data comes from the store, unless an override changes what the data would be."""
    state, store = study.snapshot(), study.store
    plan, raw = state.plan, _keys(state)
    training = plan.training if isinstance(plan, TrainingPlan) else None
    code = state.settings.code_folder
    home = Path(code) if code and os.path.isdir(code) else Path.cwd()
    where = f"study {state.signature}"
    before = specfile.parse(raw, (), where, home, {})
    file = specfile.parse(raw, overrides, where, home, {})
    file = replace(file, starts={plan.start_from: plan.start} if plan.start_from else {})

    def load(wanted: StudyFile, data: Data) -> Dataset:
        is_same = dataset.identity(wanted) == dataset.identity(before)
        if training and is_same and all(map(store.exists, training.data.keys)):
            return replace(encoded_data.stored(training, store), format=state.settings.format)
        return dataset.load(wanted, data)

    return file, load


def _keys(state: StudyState) -> dict[str, Any]:
    raw = folder.study_file(state)
    # A built-in space is left to be built again, around whatever the overrides fix.
    if state.has_built_in_space or not state.plan.space:
        del raw["space"]
    return raw
