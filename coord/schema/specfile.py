"""Read a study from a file or a dict, and apply its KEY=VALUE overrides."""

import json
import os
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from coord.base import documents, limits, sources, validation
from coord.errors import InputError, located, quoted
from coord.schema import space_files, spec
from coord.schema.booster_names import BOOSTERS
from coord.schema.notes import Note
from coord.schema.record import Config
from coord.schema.space_files import Translation
from coord.schema.spec import Spec

POINTER = "$schema"  # For editors.

_TABLE_KEYS = ("train", "valid", "test")
# Their values are text even where they look like numbers.
_TEXT_KEYS = (
    *("name", "comment", "trial.run_id", "resources.pool", "resources.owner"),
    *("data.label", "data.weight", "data.group", "data.time", "data.fold", "data.sheet"),
)


@dataclass(frozen=True, eq=False)
class SparseFrame:
    """A table that was given as (X, y) or (X, y, weights), where X is a matrix of SciPy's."""

    x: Any
    y: Any = None
    weight: Any = None
    groups: Any = None  # A whole number for each row. The estimators give them.
    columns = ()  # `documents` knows a frame by this attribute.


@dataclass(frozen=True)
class StudyFile:
    spec: Spec
    where: str  # What messages call it.
    folder: Path  # Its paths are relative to this.
    frames: dict[str, Any] = field(default_factory=dict)  # DataFrames, by their stand-in paths.
    notes: list[Note] = field(default_factory=list)
    # The configurations of the study that `search.start` names. The client looks them up.
    starts: dict[str, list[Config]] = field(default_factory=dict)
    metric_code: sources.Module | None = None  # Where the metric was given as a function.
    plain: Spec | None = None  # With overrides, the study without them, if that is valid.


def load(study: str | os.PathLike[str] | Mapping[str, Any], overrides: Iterable[str]) -> StudyFile:
    """Return the study in a file or a dict, with the overrides applied."""
    path = Path("study" if isinstance(study, Mapping) else study).expanduser()
    where = str(path)
    folder = path.absolute().parent
    frames: dict[str, Any] = {}
    metric_code = None
    with located(where):
        if isinstance(study, Mapping):
            study = dict(study)
            if callable(study.get("metric")):
                metric_code = _load_metric(study["metric"])
                study["metric"] = metric_code.reference
            if isinstance(study.get("data"), Mapping):
                study["data"] = _with_sparse_frames(study["data"])
        raw = documents.load(study, frames)

    overrides = list(overrides)
    study_file = parse(raw, overrides, where, folder, frames)
    without_overrides = None
    if overrides:
        with suppress(InputError):
            without_overrides = parse(raw, (), where, folder, frames).spec
    return replace(study_file, metric_code=metric_code, plain=without_overrides)


def _load_metric(function: Any) -> sources.Module:
    """Return a metric that was given as a function as a module, which can now be imported."""
    with located("metric"):
        module = sources.module_of(function)
        module.load()
    return module


def _with_sparse_frames(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the study's `data`, with a SparseFrame for each table that is a pair (X, y)."""

    def wrapped(table: Any) -> Any:
        if isinstance(table, Mapping):  # Several validation tables, by name.
            return {name: wrapped(inner) for name, inner in table.items()}
        if hasattr(table, "tocsr"):
            raise InputError(
                "data: a sparse matrix has no column for the label. Pass the pair (X, y)."
            )
        if isinstance(table, tuple) and len(table) in (2, 3) and hasattr(table[0], "tocsr"):
            return SparseFrame(*table)
        return table

    return {key: wrapped(value) if key in _TABLE_KEYS else value for key, value in data.items()}


def parse(
    raw: Any, overrides: Iterable[str], where: str, folder: Path, frames: Config
) -> StudyFile:
    """Return the study in `raw`, which is made of JSON's types and is left as it is."""
    overrides = list(overrides)
    with located(where):
        if not isinstance(raw, dict):
            raise InputError('a study is an object. Write {"data": {"train": ..., "label": ...}}.')
        raw = documents.plain(raw, frames)
        raw.pop(POINTER, None)

        # An override may name the space's file, or change a dimension in that file.
        for override in overrides:
            if override.startswith("space="):
                _apply(raw, override)
        translation = Translation()
        if raw.get("space") is not None:
            translation = _read_space(raw["space"], folder)
            raw["space"] = translation.space
        for override in overrides:
            if not override.startswith("space="):
                _apply(raw, override)

        _check_dimension_count(raw.get("space"))
        study = validation.parsed(Spec, raw)
    search = study.search.model_copy(update={"forbid": translation.forbid + study.search.forbid})
    study = study.model_copy(update={"search": search})
    return StudyFile(study, where, folder, frames, translation.notes)


def _read_space(given: Any, folder: Path) -> Translation:
    """Return the space that the study holds, or that is in the file which it names."""
    if not isinstance(given, str):
        with located("space"):
            return space_files.from_data(given)
    with located(f"space: {given}"):
        path = folder / Path(given).expanduser()
        if path.suffix.lower() == ".pcs":
            translation = space_files.from_pcs(documents.text(path))
        else:
            translation = space_files.from_data(documents.read(path))
        if not translation.space:
            raise InputError("it holds no dimension. Name a file in a format that has some.")
        return translation


def _check_dimension_count(space: Any) -> None:
    if isinstance(space, dict) and len(space) > limits.DIMENSIONS:
        raise InputError(
            f"space: it has {len(space):,} dimensions, and the limit is "
            f"{limits.DIMENSIONS:,}. Fix some of them in params."
        )


def whole(source: str, folder: Path, frames: Container[str] = ()) -> str:
    """Return a table's source in a form that means the same from any folder."""
    if source in frames or "://" in source or source.startswith(spec.NAMED_SETS):
        return source
    return os.path.normpath(folder / Path(source).expanduser())


def anchored(raw: Any, folder: Path, frames: Container[str] = ()) -> Any:
    """Return a study, which may not be valid yet, with the paths of its files made `whole`."""

    def made_whole(source: Any) -> Any:
        if isinstance(source, dict):  # Several validation tables, by name.
            return {name: made_whole(inner) for name, inner in source.items()}
        return whole(source, folder, frames) if isinstance(source, str) else source

    if not isinstance(raw, dict):
        return raw
    study = dict(raw)
    if isinstance(raw.get("space"), str):
        study["space"] = made_whole(raw["space"])
    if isinstance(raw.get("data"), dict):
        study["data"] = {
            key: made_whole(value) if key in _TABLE_KEYS else value
            for key, value in raw["data"].items()
        }
    return study


def split(override: str) -> tuple[str, Any]:
    """Return the key and the value of KEY=VALUE. The value is JSON if it can be, or else text."""
    key, equals, text = override.partition("=")
    if not equals or not key:
        raise InputError(f"{quoted(override)} is not KEY=VALUE. Write it like stop.seconds=60.")
    # A signature may be all digits.
    is_signature = key == "search.start" and not text.startswith(("[", '"'))
    if (key in _TEXT_KEYS or is_signature) and text not in ("null", '"null"'):
        return key, text
    try:
        return key, documents.plain(json.loads(text), {})
    except (ValueError, RecursionError):
        return key, text


def _apply(raw: dict[str, Any], override: str) -> None:
    """Apply KEY=VALUE. KEY=null takes the key out, as if the file lacked it."""
    key, value = split(override)
    if value is None:
        _remove(raw, key)
    else:
        assign(raw, key, value)


def assign(raw: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key, and make the sections on its way."""
    *parents, last = _path_of(key, raw)
    section = raw
    for parent in parents:
        section = section.setdefault(parent, {})
        if not isinstance(section, dict):
            raise InputError(f"{key}: {parent} is not an object. Set {parent} as a whole.")
    section[last] = value


def _remove(raw: dict[str, Any], key: str) -> None:
    path = _path_of(key, raw)
    *parents, last = path
    section: Any = raw
    for parent in parents:
        section = section.get(parent) if isinstance(section, dict) else None
    if isinstance(section, dict) and last in section:
        del section[last]
    else:  # It is unset already, unless it is misspelt.
        validation.check_key(Spec, path)


def _path_of(key: str, raw: dict[str, Any]) -> list[str]:
    """Return a dotted key's parts. In `params.lightgbm.eta`, `lightgbm.eta` is one name."""
    parts = key.split(".")
    is_boosters_parameter = parts[0] in ("params", "space") and "trial" not in raw
    if is_boosters_parameter and len(parts) > 2 and parts[1] in BOOSTERS:
        section, booster, name, *rest = parts
        return [section, f"{booster}.{name}", *rest]
    return parts
