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
from coord.schema.notes import Note
from coord.schema.record import Config
from coord.schema.spec import Spec

POINTER = "$schema"  # For editors.
# Their values are text even where they look like numbers.
_TEXT_KEYS = (
    *("name", "comment", "trial.run_id", "resources.pool"),
    *(f"data.{key}" for key in ("label", "weight", "group", "time", "fold", "sheet")),
)


@dataclass(frozen=True, eq=False)
class SparseFrame:
    """A table that was given as (X, y) or (X, y, weights), where X is a matrix of SciPy's."""

    x: Any
    y: Any = None
    weight: Any = None
    columns = ()  # By which it is known for a frame.


def _with_sparse_frames(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_sparse_frames(item) for key, item in value.items()}
    if hasattr(value, "tocsr"):
        raise InputError("data: a sparse matrix has no column for the label. Pass the pair (X, y).")
    is_sparse = isinstance(value, tuple) and len(value) in (2, 3) and hasattr(value[0], "tocsr")
    return SparseFrame(*value) if is_sparse else value


@dataclass(frozen=True)
class StudyFile:
    spec: spec.Spec
    where: str
    folder: Path
    frames: dict[str, Any] = field(default_factory=dict)  # DataFrames, by their stand-in paths
    notes: list[Note] = field(default_factory=list)
    # The configurations of the study that `search.start` names. The client looks them up.
    starts: dict[str, list[Config]] = field(default_factory=dict)
    metric_code: sources.Module | None = None  # Where the metric was given as a function.
    plain: Spec | None = None  # With overrides, the study without them, if that is valid.


def load(study: str | os.PathLike[str] | Mapping[str, Any], overrides: Iterable[str]) -> StudyFile:
    frames: dict[str, Any] = {}
    path = Path("study" if isinstance(study, Mapping) else study).expanduser()
    code = None
    with located(str(path)):
        if isinstance(study, Mapping) and callable(study.get("metric")):
            with located("metric"):
                (code := sources.module_of(study["metric"])).load()
            study = {**study, "metric": code.reference}
        if isinstance(study, Mapping) and isinstance(data := study.get("data"), Mapping):
            tables = {key: data[key] for key in ("train", "valid", "test") if key in data}
            study = {**study, "data": {**data, **_with_sparse_frames(tables)}}
        raw = documents.load(study, frames)
    overrides, folder, plain = list(overrides), path.absolute().parent, None
    parsed = parse(raw, overrides, str(path), folder, frames)
    if overrides:
        with suppress(InputError):
            plain = parse(raw, (), str(path), folder, frames).spec
    return replace(parsed, metric_code=code, plain=plain)


def parse(
    raw: Any, overrides: Iterable[str], where: str, folder: Path, frames: Config
) -> StudyFile:
    """`raw` is made of JSON's types, and its paths are relative to `folder`."""
    with located(where):
        if not isinstance(raw, dict):
            raise InputError('a study is an object. Write {"data": {"train": ..., "label": ...}}.')
        raw, overrides = documents.plain(raw, frames), list(overrides)
        raw.pop(POINTER, None)
        # An override may name the space's file, or change a dimension in that file.
        for override in (one for one in overrides if one.startswith("space=")):
            _apply(raw, override)
        read = _space(raw["space"], folder) if raw.get("space") is not None else space_files.Read()
        raw |= {"space": read.space} if raw.get("space") is not None else {}
        for override in (one for one in overrides if not one.startswith("space=")):
            _apply(raw, override)
        if isinstance(raw.get("space"), dict) and len(raw["space"]) > limits.DIMENSIONS:
            raise InputError(
                f"space: it has {len(raw['space']):,} dimensions, and the limit is "
                f"{limits.DIMENSIONS:,}. Fix some of them in params."
            )
        parsed = validation.parsed(spec.Spec, raw)
    search = parsed.search.model_copy(update={"forbid": read.forbid + parsed.search.forbid})
    parsed = parsed.model_copy(update={"search": search})
    return StudyFile(parsed, where, folder, frames, read.notes)


def _space(given: Any, folder: Path) -> space_files.Read:
    if not isinstance(given, str):
        with located("space"):
            return space_files.from_data(given)
    with located(f"space: {given}"):
        path = folder / Path(given).expanduser()
        if path.suffix.lower() == ".pcs":
            read = space_files.from_pcs(documents.text(path))
        else:
            read = space_files.from_data(documents.read(path))
        if not read.space:
            raise InputError("it holds no dimension. Name a file in a format that has some.")
        return read


def whole(source: str, folder: Path, frames: Container[str] = ()) -> str:
    """A table's source that means the same from any folder."""
    if source in frames or "://" in source or source.startswith(spec.NAMED_SETS):
        return source
    return os.path.normpath(folder / Path(source).expanduser())


def anchored(raw: Any, folder: Path, frames: Container[str] = ()) -> Any:
    """A study that may not be valid yet, with its paths made whole."""

    def fixed(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: fixed(item) for name, item in value.items()}
        return whole(value, folder, frames) if isinstance(value, str) else value

    if not isinstance(raw, dict):
        return raw
    data = raw["data"] if isinstance(raw.get("data"), dict) else {}
    paths = {key: fixed(data[key]) for key in ("train", "valid", "test") if key in data}
    space = {"space": fixed(raw["space"])} if isinstance(raw.get("space"), str) else {}
    return raw | space | ({"data": data | paths} if paths else {})


def split(override: str) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not key:
        raise InputError(f"{quoted(override)} is not KEY=VALUE. Write it like stop.seconds=60.")
    # A signature may be all digits.
    is_text = key in _TEXT_KEYS or (key == "search.start" and text[:1] not in '["')
    if is_text and text not in ("null", '"null"'):
        return key, text
    try:
        return key, documents.plain(json.loads(text), {})
    except (ValueError, RecursionError):
        return key, text


def _apply(raw: dict[str, Any], override: str) -> None:
    """KEY=null takes the key out, as if the file lacked it."""
    key, value = split(override)
    if value is not None:
        return assign(raw, key, value)
    *parents, last = path = _path(raw, key)
    section: Any = raw
    for parent in parents:
        section = section.get(parent) if isinstance(section, dict) else None
    if isinstance(section, dict) and last in section:
        del section[last]
    else:  # It is unset already, unless it is misspelt.
        validation.check_key(spec.Spec, path)
    return None


def _path(raw: dict[str, Any], key: str) -> list[str]:
    """In `params.lightgbm.eta`, the booster's prefix is part of the name."""
    parts = key.split(".")
    is_prefixed = len(parts) > 2 and parts[1] in spec.BOOSTERS and "trial" not in raw
    if is_prefixed and parts[0] in ("params", "space"):
        parts[1:3] = [".".join(parts[1:3])]
    return parts


def assign(raw: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key."""
    *parents, last = _path(raw, key)
    for parent in parents:
        raw = raw.setdefault(parent, {})
        if not isinstance(raw, dict):
            raise InputError(f"{key}: {parent} is not an object. Set {parent} as a whole.")
    raw[last] = value
