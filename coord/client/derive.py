"""Make a study file from a study that exists: what `--from` and `refit` start with."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from coord.base import sources, usercode
from coord.client import inferred_keys, loading, trust
from coord.client.opening import resolve_file
from coord.client.study import Study
from coord.data import encoded_data
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.outputs import folder
from coord.planning import fingerprints
from coord.planning.resolve import Loader, Resolved
from coord.schema import Config, Data, Plan, StudyFile, TrainingPlan, specfile, warning
from coord.state import StudyState
from coord.storage import sets


def resolve(
    study: Study, overrides: Iterable[str], allow_code: bool = False, anew: bool = False
) -> Resolved:
    """Plan a study that has this one's keys and data, but for the overrides.

    If they change only its settings, that is the same study, and it keeps its plan unless it is
    to start `anew`. On another table, it tries this one's best configurations first.
    """
    overrides = list(overrides)
    state = study.snapshot()
    file, load = study_file(study, overrides, allow_code)
    names_a_start = any(override.startswith("search.start=") for override in overrides)
    resolved = resolve_file(file, load) if names_a_start else _with_start_if_it_fits(file, load)
    if not names_a_start and _has_other_data(resolved, state):
        seeded, _ = study_file(study, [f"search.start={state.signature}", *overrides], allow_code)
        resolved = _seeded_if_it_fits(resolved, seeded)
    resolved = with_code_of(state, resolved)
    if not anew and _is_same_study(resolved, state):
        # Today's defaults may give its keys another plan.
        return resolved.as_submitted(state.plan, state.settings)
    return resolved


def study_file(
    study: Study, overrides: Iterable[str], allow_code: bool = False
) -> tuple[StudyFile, Loader]:
    """Return a study's keys with the overrides, and a loader that prefers its stored data."""
    overrides = list(overrides)
    state = study.snapshot()
    original = _original(state)
    stored = _StoredData(study, original)
    fitting = inferred_keys.fitted(keys(state), overrides, original, stored.read)
    file = parsed(study, fitting, overrides, allow_code)
    return replace(file, starts=original.starts), stored.load


def keys(state: StudyState) -> Config:
    """Return the keys of a study file that gives this study."""
    raw = folder.study_file(state)
    # A built-in space is left to be built again, around whatever the overrides fix.
    if state.has_built_in_space or not state.plan.space:
        raw.pop("space", None)
    return raw


def parsed(study: Study, raw: Config, overrides: Iterable[str], allow_code: bool) -> StudyFile:
    """Return the study file that has a stored study's `raw` keys, if its code may run."""
    overrides = list(overrides)
    state = study.snapshot()
    file = _parse(state, raw, overrides)
    if not inferred_keys.keeps_direction(state.plan.metric, file.spec):
        undirected = {key: value for key, value in raw.items() if key != "direction"}
        file = _parse(state, undirected, overrides)
    trust.require(state, file.spec, allow_code)
    snapshot = state.settings.snapshot
    if not snapshot or snapshot.is_commit or file.spec.metric != state.plan.metric:
        return file
    metric = sources.from_tar(study.store.read(snapshot.key))  # It was given as a function.
    with usercode.running(file.folder):
        metric.load()
    return replace(file, metric_code=metric)


def with_code_of(state: StudyState, resolved: Resolved) -> Resolved:
    """Give a study that was made from another that one's code, unless its files are to be run.

    Those may have been edited since, and then it is a study of what they hold now.
    """
    if not resolved.plan.runs_code or resolved.study.metric_code:
        return resolved
    snapshot = state.settings.snapshot
    if snapshot and snapshot.is_commit:
        return resolved.with_code(state.plan.code).with_settings(snapshot=snapshot)
    is_only_on_workers = not resolved.plan.code and _name_same_code(resolved.plan, state.plan)
    return resolved.with_code(state.plan.code) if is_only_on_workers else resolved


class _StoredData:
    """A study's rows in the store. They are read once at most."""

    def __init__(self, study: Study, original: StudyFile) -> None:
        self._state = study.snapshot()
        self._store = study.store
        self._original = original
        self._dataset: Dataset | None = None

    def read(self) -> Dataset | None:
        """Return them, or None if the store lacks any or the study has no table."""
        plan = self._state.plan
        if self._dataset or not isinstance(plan, TrainingPlan):
            return self._dataset
        if sets.are_stored(self._store, plan.training.data):
            dataset = encoded_data.stored(plan.training, self._store)
            self._dataset = replace(dataset, format=self._state.settings.format)
        return self._dataset

    def load(self, study: StudyFile, data: Data) -> Dataset:
        """Return them, unless the study's keys would load its tables in another way."""
        is_same = loading.identity(study) == loading.identity(self._original)
        stored = self.read() if is_same else None
        return stored or loading.load(study, data)


def _original(state: StudyState) -> StudyFile:
    """Return the study file that gives this study, with no overrides."""
    plan = state.plan
    starts = {plan.start_from: plan.start} if plan.start_from else {}
    return replace(_parse(state, keys(state), []), starts=starts)


def _parse(state: StudyState, raw: Config, overrides: list[str]) -> StudyFile:
    code_folder = state.settings.code_folder
    home = Path(code_folder) if code_folder and os.path.isdir(code_folder) else Path.cwd()
    return specfile.parse(raw, overrides, f"study {state.signature}", home, {})


def _with_start_if_it_fits(file: StudyFile, load: Loader) -> Resolved:
    """Plan the study, without its first configurations if the overrides leave no room for them."""
    try:
        return resolve_file(file, load)
    except InputError as error:
        if not file.spec.search.start:
            raise
        search = file.spec.search.model_copy(update={"start": []})
        spec = file.spec.model_copy(update={"search": search})
        notes = [*file.notes, warning(f"it starts afresh. {error}")]
        with suppress(InputError):
            return resolve_file(replace(file, spec=spec, notes=notes), load)
        raise


def _seeded_if_it_fits(resolved: Resolved, seeded: StudyFile) -> Resolved:
    dataset = resolved.dataset
    assert dataset
    try:
        return resolve_file(seeded, lambda *_: dataset)
    except InputError as error:  # A space of the user's may no longer hold the configurations.
        return replace(resolved, notes=[*resolved.notes, warning(f"it starts afresh. {error}")])


def _has_other_data(resolved: Resolved, state: StudyState) -> bool:
    """Say whether the new study searches another table, on which the old trials may help."""
    old, new = state.plan, resolved.plan
    if not (isinstance(old, TrainingPlan) and isinstance(new, TrainingPlan) and new.space):
        return False
    has_trials = any(job.result and job.job.config for job in state.search_jobs())
    has_other_source = state.settings.sources.get("train") != resolved.settings.sources.get("train")
    return has_trials and has_other_source and old.training.data.train != new.training.data.train


def _is_same_study(resolved: Resolved, state: StudyState) -> bool:
    """Say whether it has the stored study's keys, its stored rows and its code."""
    has_stored_rows = resolved.dataset is not None and not resolved.dataset.raw
    return (
        has_stored_rows
        and resolved.plan.code == state.plan.code
        and fingerprints.differ_only_in_settings(resolved.written, _original(state).spec)
    )


def _name_same_code(first: Plan, second: Plan) -> bool:
    names = {"function", "command", "metric"}
    return first.model_dump(include=names) == second.model_dump(include=names)
