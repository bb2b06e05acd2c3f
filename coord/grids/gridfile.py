"""Read a grid, and resolve each of its studies."""

import hashlib
import inspect
import itertools
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from coord.base import documents, limits, usercode, validation
from coord.client import loading, resolve_file
from coord.data.encoded_data import Dataset
from coord.errors import InputError, located
from coord.planning.resolve import Loader, Resolved
from coord.schema import Config, Note, StudyFile, specfile
from coord.schema.spec import Data, Section
from coord.schema.templates import text

_ID_DIGITS = 16


class Keys(Section):
    """A grid file, as docs/experiments.md describes it."""

    base: Any = {}
    variations: list[dict[str, Any]] = [{}]
    product: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}

    @property
    def count(self) -> int:
        """How many studies it has."""
        return len(self.variations) * math.prod(map(len, self.product.values()))

    def changes(self) -> Iterator[Config]:
        """Yield each study's changes to the base."""
        for variation in self.variations:
            for values in itertools.product(*self.product.values()):
                yield variation | dict(zip(self.product, values, strict=True))


@dataclass(frozen=True)
class Member:
    resolved: Resolved
    keys: Config  # The study's, dotted.


@dataclass(frozen=True)
class Grid:
    id: str  # From its file's path. The journal knows by it which studies the grid wants.
    members: list[Member]
    notes: list[Note]


def load(path: Path) -> Grid:
    """Read a grid file, and plan all of its studies. Equal studies count once."""
    frames: dict[str, Any] = {}
    with located(str(path)):
        raw = _from_python(path, frames) if path.suffix == ".py" else documents.read(path)
        keys = validation.parsed(Keys, raw)
        base, folder = _base(keys.base, path.absolute().parent)
        if keys.count > limits.GRID_STUDIES:
            raise _too_many(f"{keys.count:,}")
    load_once = _sharing_loader()
    members: dict[str, Member] = {}
    notes = []
    for index, changes in enumerate(keys.changes()):
        where = f"{path}: study {index}"
        with located(where):
            study = _varied(base, changes)
        dotted = documents.dotted(study)
        if "name" not in changes:
            study["name"] = _name(str(base.get("name") or path.stem), changes)
        resolved = resolve_file(specfile.parse(study, (), where, folder, frames), load_once)
        notes += [note for note in resolved.notes if note.is_warning]
        signature = resolved.plan.signature()
        if signature in members:
            notes.append(Note(f"{where} has the signature of an earlier one, and is left out."))
        else:
            members[signature] = Member(resolved, dotted)
    grid_id = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:_ID_DIGITS]
    return Grid(grid_id, list(members.values()), list(dict.fromkeys(notes)))


def _sharing_loader() -> Loader:
    """Return a loader that reads the data once for all the studies that would load it alike."""
    loaded: dict[str, Dataset] = {}

    def load_once(study: StudyFile, data: Data) -> Dataset:
        identity = loading.identity(study)
        if identity not in loaded:
            loaded[identity] = loading.load(study, data)
        return loaded[identity]

    return load_once


def _name(stem: str, changes: Config) -> str:
    words = [f"{key}={text(value)}" for key, value in documents.dotted(changes).items()]
    return " ".join([stem, *words])


def _too_many(count: str) -> InputError:
    return InputError(
        f"it has {count} studies, and the limit is {limits.GRID_STUDIES:,}. Search those keys in "
        "one study's space, or split the grid."
    )


def _from_python(path: Path, frames: dict[str, Any]) -> Config:
    """Run a Python grid file, and return its `base` and `variations` as a JSON one has them."""
    names = usercode.names_in(path)
    source = names.get("variations", _only_generator(names, path.stem))
    if source is None:
        raise InputError("it has no `variations`. Define that function, and yield dicts from it.")
    with usercode.running(path.absolute().parent):
        yielded = source() if callable(source) else source
        bounded = itertools.islice(yielded, limits.GRID_STUDIES + 1)
        # Each is copied as it comes, since a generator may change one dict and yield it again.
        variations = [documents.plain(variation, frames) for variation in bounded]
    if len(variations) > limits.GRID_STUDIES:
        raise _too_many(f"over {limits.GRID_STUDIES:,}")
    return {"base": documents.plain(names.get("base", {}), frames), "variations": variations}


def _only_generator(names: dict[str, Any], module: str) -> Callable[[], Any] | None:
    """Return the generator function that a module defines, if it defines just one."""
    generators = [
        function
        for function in names.values()
        if inspect.isgeneratorfunction(function) and function.__module__ == module
    ]
    return generators[0] if len(generators) == 1 else None


def _base(given: Any, folder: Path) -> tuple[dict[str, Any], Path]:
    """Return the base study's keys, and the folder that its paths are relative to."""
    with located(f"base: {given}" if isinstance(given, str) else "base"):
        if isinstance(given, str):
            path = folder / Path(given).expanduser()
            given = documents.read(path)
            folder = path.parent
        if not isinstance(given, dict):
            raise InputError("it must be a study, or the path of a study file.")
    return given, folder


def _varied(base: dict[str, Any], changes: Config) -> dict[str, Any]:
    """Return a copy of the base with those changes.

    A dotted key replaces its value. An object under a plain key is merged into the base's.
    """
    study = documents.plain(base, {})
    for key, value in documents.plain(changes, {}).items():
        if "." not in key:
            value = documents.merged(study.get(key), value)
        specfile.assign(study, key, value)
    return {key: value for key, value in study.items() if value is not None}
