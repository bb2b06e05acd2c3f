"""Read a grid, and resolve each of its studies."""

import hashlib
import inspect
import itertools
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from coord.base import documents, limits, usercode, validation
from coord.client import resolve_file
from coord.client.pool import encoding
from coord.data import dataset
from coord.data.encoded_data import Dataset
from coord.errors import InputError, located
from coord.planning.resolve import Resolved
from coord.schema import Config, Note, StudyFile, specfile
from coord.schema.spec import Data, Section
from coord.schema.templates import text


class Keys(Section):
    base: Any = {}
    variations: list[dict[str, Any]] = [{}]
    product: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}


@dataclass(frozen=True)
class Member:
    resolved: Resolved
    keys: Config  # The study's, dotted.


@dataclass(frozen=True)
class Grid:
    id: str
    members: list[Member]
    notes: list[Note]


def load(path: Path) -> Grid:
    frames: dict[str, Any] = {}
    with located(str(path)):
        raw = _from_python(path, frames) if path.suffix == ".py" else documents.read(path)
        keys = validation.parsed(Keys, raw)
        base, folder = _base(keys.base, path.absolute().parent)
        if (count := len(keys.variations) * math.prod(map(len, keys.product.values()))) > (
            limits.GRID_STUDIES
        ):
            raise _too_many(f"{count:,}")
    loaded: dict[str, Dataset] = {}

    def load_once(study: StudyFile, data: Data) -> Dataset:
        if (key := dataset.identity(study)) not in loaded:
            loaded[key] = encoding.load(study, data)
        return loaded[key]

    members: dict[str, Member] = {}
    notes = []
    cases = itertools.product(keys.variations, *keys.product.values())
    for index, (variation, *values) in enumerate(cases):
        where, changes = f"{path}: study {index}", variation | dict(zip(keys.product, values))  # noqa: B905
        with located(where):
            study = _varied(base, changes)
        shown = documents.dotted(study)
        if "name" not in changes:
            words = (f"{key}={text(value)}" for key, value in documents.dotted(changes).items())
            study["name"] = " ".join([str(base.get("name") or path.stem), *words])
        resolved = resolve_file(specfile.parse(study, (), where, folder, frames), load_once)
        notes += [note for note in resolved.notes if note.is_warning]
        if (signature := resolved.plan.signature()) in members:
            notes.append(Note(f"{where} has the signature of an earlier one, and is left out."))
        else:
            members[signature] = Member(resolved, shown)
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]
    return Grid(name, list(members.values()), list(dict.fromkeys(notes)))


def _too_many(count: str) -> InputError:
    return InputError(
        f"it has {count} studies, and the limit is {limits.GRID_STUDIES:,}. Search those keys in "
        "one study's space, or split the grid."
    )


def _from_python(path: Path, frames: dict[str, Any]) -> Any:
    names = usercode.names_in(path)
    generators = [f for f in names.values() if inspect.isgeneratorfunction(f)]
    generators = [f for f in generators if f.__module__ == path.stem]
    source = names.get("variations", generators[0] if len(generators) == 1 else None)
    if source is None:
        raise InputError("it has no `variations`. Define that function, and yield dicts from it.")
    with usercode.running(path.absolute().parent):
        yielded = source() if callable(source) else source
        # Each is copied as it comes, since a generator may change one dict and yield it again.
        first = itertools.islice(yielded, limits.GRID_STUDIES + 1)
        variations = [documents.plain(one, frames) for one in first]
    if len(variations) > limits.GRID_STUDIES:
        raise _too_many(f"over {limits.GRID_STUDIES:,}")
    given = {key: documents.plain(names[key], frames) for key in ["base"] if key in names}
    return given | {"variations": variations}


def _base(given: Any, folder: Path) -> tuple[dict[str, Any], Path]:
    with located(f"base: {given}" if isinstance(given, str) else "base"):
        if isinstance(given, str):
            path = folder / Path(given).expanduser()
            given, folder = documents.read(path), path.parent
        if not isinstance(given, dict):
            raise InputError("it must be a study, or the path of a study file.")
    return given, folder


def _varied(base: dict[str, Any], changes: Config) -> dict[str, Any]:
    """A dotted key replaces its value. An object under a plain key is merged into the base's."""
    study = documents.plain(base, {})
    for key, value in documents.plain(changes, {}).items():
        value = value if "." in key else documents.merged(study.get(key), value)
        specfile.assign(study, key, value)
    return {key: value for key, value in study.items() if value is not None}
