"""Read a suite, and check all of it before any of it runs."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from coord.base import documents, usercode, validation
from coord.data.readers import named_sets
from coord.errors import InputError, located, quoted
from coord.schema import Config, specfile
from coord.schema.spec import Section, Text

Name = Annotated[str, Field(pattern=r"^\w[\w .+=-]{0,99}$")]  # It names a folder.
Hook = Callable[[Config, Config], Config | None]

_LONGEST_NAME = 100
_KEPT_WITHOUT_SEARCH = "seed", "max_budget"  # Keys under `search`.


class Keys(Section):
    """The keys of an experiment, as docs/experiments.md describes them."""

    name: Name | None = None
    dataset: Text | None = None
    label: Text | None = None
    valid: Text | None = None
    test: Text | None = None
    study: Any = {}
    search: bool = True
    process_config: Text | None = None


class Export(Section):
    to: Text
    clean: bool = False


class SuiteKeys(Section):
    name: Name | None = None
    defaults: dict[str, Any] = {}
    experiments: Annotated[list[dict[str, Any]], Field(min_length=1)]
    out: Text | None = None
    export: Export | None = None


@dataclass(frozen=True)
class Experiment:
    name: str
    keys: Config  # As its hook gets them.
    study: Config  # Before the hook.
    hook: Hook | None


@dataclass(frozen=True)
class Suite:
    name: str
    folder: Path
    out: str | None
    export: Export | None
    experiments: list[Experiment]
    frames: dict[str, Any]


def load(source: str | os.PathLike[str] | Mapping[str, Any]) -> Suite:
    """Read a suite file, or a dict with its keys. The error names every experiment's problem."""
    frames: dict[str, Any] = {}
    path = Path("suite" if isinstance(source, Mapping) else source).expanduser()
    folder = path.absolute().parent
    with located(str(path)):
        raw = documents.load(source, frames)
        if isinstance(raw, dict) and isinstance(raw.get("export"), str):
            raw["export"] = {"to": raw["export"]}
        suite = validation.parsed(SuiteKeys, raw)
        with located("defaults"):
            defaults = _with_study_read(suite.defaults, folder)
            validation.parsed(Keys, defaults)
    read_hook = functools.cache(functools.partial(_hook, folder))  # Each file runs once.
    experiments: dict[str, Experiment] = {}  # By their names, in any case: each names a folder.
    problems = []
    for index, given in enumerate(suite.experiments):
        try:
            with located(f"{path}: experiments.{index}"):
                keys = documents.merged(defaults, _with_study_read(given, folder))
                experiment = _experiment(keys, folder, frames, read_hook)
                if experiment.name.casefold() in experiments:
                    name = quoted(experiment.name)
                    raise InputError(f'name: another is called {name}. Set "name".')
                experiments[experiment.name.casefold()] = experiment
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    name = suite.name or _as_name(path.stem)
    return Suite(name, folder, suite.out, suite.export, list(experiments.values()), frames)


def _with_study_read(keys: Config, folder: Path) -> Config:
    """Return an experiment's keys, with the content of any study file in place of its path."""
    given = keys.get("study", {})
    with located(f"study: {given}" if isinstance(given, str) else "study"):
        if isinstance(given, str):
            path = folder / Path(given).expanduser()
            given = specfile.anchored(documents.read(path), path.parent)
        if not isinstance(given, dict):
            raise InputError("it must be a study's keys, or the path of a study file.")
    return keys | {"study": given}


def _experiment(
    raw: Config, folder: Path, frames: Config, read_hook: Callable[[str], Hook]
) -> Experiment:
    keys = validation.parsed(Keys, raw)
    study = _study(keys, folder)
    train = study["data"].get("train")
    if not train:
        raise InputError("dataset: this key is required. Name a path, or a set like sklearn:wine.")
    specfile.parse(study, (), "study", folder, frames)
    with located("dataset"):
        named_sets.check(train)
    hook = read_hook(keys.process_config) if keys.process_config else None
    *_, file_name = re.split(r"[/:]", (keys.dataset or train).rstrip("/"))
    name = keys.name or _as_name(file_name)
    return Experiment(name, keys.model_dump(exclude={"study"}) | {"name": name}, study, hook)


def _study(keys: Keys, folder: Path) -> Config:
    """Return an experiment's study, with the tables and the search that its other keys ask for."""
    data = _tables(keys.dataset, folder) if keys.dataset else {}
    data |= keys.model_dump(include={"label", "valid", "test"}, exclude_none=True)
    study: Config = documents.merged(keys.study, {"data": data})
    if not keys.search:
        search = study["search"] if isinstance(study.get("search"), dict) else {}
        kept = {key: value for key, value in search.items() if key in _KEPT_WITHOUT_SEARCH}
        study["search"] = {"algorithm": "none"} | kept
        study.pop("space", None)
    return study


def _hook(folder: Path, file: str) -> Hook:
    with located(f"process_config: {file}"):
        names = usercode.names_in(folder / Path(file).expanduser())
    hook: Hook | None = names.get("process_config")
    if not callable(hook):
        raise InputError(f"process_config: {file} needs `def process_config(config, experiment)`.")
    return hook


def _tables(dataset: str, folder: Path) -> Config:
    """Return a data set's tables. A folder with one called `train` may have `valid` and `test`."""
    path = folder / Path(dataset).expanduser()
    tables = {}
    if os.path.isdir(path):
        for part in "train", "valid", "test":
            for file in sorted(path.glob(f"{part}.*")):
                if file.suffix != ".query":
                    tables[part] = os.path.join(dataset, file.name)
    return tables if "train" in tables else {"train": dataset}


def _as_name(file_name: str) -> str:
    """Return a file's name without its suffixes, and with only what a `Name` may hold."""
    stem, _, _ = file_name.partition(".")
    name = re.sub(r"[^\w+=-]", "_", stem)[:_LONGEST_NAME]
    return name.lstrip("+=-") or "experiment"
