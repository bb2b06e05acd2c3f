"""A study that trains the members of another's model on a new table: what `coord refit` runs."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from coord.client import derive, loading
from coord.client.opening import resolve_file
from coord.client.study import Study
from coord.data import tables
from coord.data.encoded_data import Dataset
from coord.data.encoding import Encoding
from coord.errors import InputError, listed, located
from coord.planning.resolve import Resolved
from coord.schema import Data, Note, StudyFile, TrainingPlan, specfile
from coord.state import StudyState

SECONDS = 86_400  # With a limit, a blend tries its defaults right after the given trials.


def resolve(
    study: Study, table: str, overrides: Iterable[str], allow_code: bool = False
) -> Resolved:
    """Return a study of that table whose only trials are the members of this one's model."""
    state = study.snapshot()
    old = state.training_plan
    if not state.best:
        raise InputError(f"Study {state.signature} is {state.phase}, and has no model yet.")
    members = [trial.first_job.config for trial in state.member_trials()]
    configs = list({repr(config): config for config in members}.values())
    file = derive.parsed(study, _keys(state, table, len(configs)), overrides, allow_code)
    with located(file.where):
        file, data = _with_old_columns(file, state, study.model().card.encoding)
    resolved = resolve_file(file, lambda *_: data)
    new = resolved.plan
    assert isinstance(new, TrainingPlan)
    # The built-in space goes by the table, and might not hold the members' values.
    boosters = {}
    for name, booster in new.training.boosters.items():
        with_old_names = old.training.boosters.get(name, booster)
        boosters[name] = with_old_names.model_copy(update={"params": booster.params})
    changes = {
        "space": old.space,
        "start": [config for config in configs if config],
        "training": new.training.model_copy(update={"boosters": boosters}),
    }
    note = Note(f"It trains the {len(configs)} configuration(s) in the model of {file.where}.")
    resolved = replace(
        resolved,
        plan=new.model_copy(update=changes),
        bare_fingerprint=None,
        notes=[*resolved.notes, note],
    )
    return derive.with_code_of(state, resolved)


def _keys(state: StudyState, table: str, trials: int) -> dict[str, Any]:
    old, raw = state.training_plan, derive.keys(state)
    # The other sets are of the old rows' time.
    data = {k: v for k, v in state.settings.sources.items() if k not in ("valid", "test")}
    raw["data"] = data | {"train": specfile.whole(table, Path.cwd())}
    raw["stop"] = {"trials": trials, "seconds": SECONDS}
    raw["search"] = {k: v for k, v in raw["search"].items() if k not in ("start", "iterations")}
    if old.promotion == "rounds" and old.space:  # So that no trial starts on a low rung.
        raw["search"]["min_budget"] = old.search.max_budget
    return raw


def _with_old_columns(
    file: StudyFile, state: StudyState, old: Encoding
) -> tuple[StudyFile, Dataset]:
    """Load the table with the old model's columns and positive class, but for what is asked."""
    if old.named_columns:
        file = _without_new_columns(file, state, old)
    assert file.spec.data
    data = file.spec.data
    loaded = loading.load(file, data)
    changes: dict[str, Any] = {}
    # Only these are kept by force, so that any other is still checked for a leak.
    lost = [
        name
        for name in old.named_columns
        if name not in (*loaded.encoding.named_columns, *data.drop)
    ]
    lost = [name for name in lost if name not in _roles(data)]
    if lost:
        changes["keep"] = [*data.keep, *lost]
        note = f"Kept, since the old model uses it: {listed(lost)}. data.drop leaves a column out."
        file = replace(file, notes=[*file.notes, Note(note)])
    classes = old.label.categories or []
    is_turned = len(classes) == 2 and loaded.encoding.label.categories == classes[::-1]
    if is_turned and not data.positive:
        changes["positive"] = classes[1]
    if not changes:
        return file, loaded
    data = data.model_copy(update=changes)
    file = _with_data(file, data)
    return file, loading.load(file, data)


def _without_new_columns(file: StudyFile, state: StudyState, old: Encoding) -> StudyFile:
    """Drop each column that the old model did not use, unless a key now asks for it."""
    data = file.spec.data
    assert data
    present, used = _header(data, old), old.named_columns
    absent = [name for name in used if name not in (*present, *data.drop)]
    if absent:
        raise InputError(
            f"{tables.name_of(data.train)} lacks {listed(absent)}, which the old model uses. Add "
            "that to the table, or name it in data.drop to train without it."
        )
    before = state.settings.sources
    was_dropped, was_kept = before.get("drop", []), before.get("keep", [])
    # What an override says of a column counts for more than what the old study said.
    drop = [name for name in data.drop if name not in was_dropped or name not in data.keep]
    keep = [name for name in data.keep if name not in was_kept or name not in drop]
    known = {*used, *_roles(data), *keep, *drop}
    new = [name for name in present if name not in known]
    gone = {*used, *was_dropped, *was_kept}.difference(present)
    lists = {
        "drop": [*drop, *new],
        "keep": keep,
        "categorical": data.categorical,
        "text": data.text,
    }
    changes = {key: [name for name in names if name not in gone] for key, names in lists.items()}
    file = _with_data(file, data.model_copy(update=changes))
    if not new:
        return file
    note = Note(f"Left out, since the old model lacks it: {listed(new)}. data.keep adds a column.")
    return replace(file, notes=[*file.notes, note])


def _header(data: Data, old: Encoding) -> list[str]:
    """Return the names of the columns, as loading the table will spell them."""
    request = old.request(given=data.format)
    request.named, request.kinds = [*old.named_columns, *data.drop, *_roles(data)], None
    request.label = data.label
    with located("data.train"):
        first = tables.first_batch(data.train, request)
    if first is None:
        raise InputError(f"{tables.name_of(data.train)} is empty. Give it rows.")
    own = request.own_label, request.own_group
    names = [name for name in first.column_names if name not in own]
    return [name for name in names if not tables.is_padding(name, first[name])]


def _roles(data: Data) -> list[str]:
    """Return the columns that are no feature because they have another use."""
    return list(filter(None, [data.label, data.weight, data.group, data.fold, *data.margin]))


def _with_data(file: StudyFile, data: Data) -> StudyFile:
    return replace(file, spec=file.spec.model_copy(update={"data": data}))
