"""Read a suite, and check all of it before any of it runs."""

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


class Keys(Section):
    """An experiment's."""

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
    keys: Config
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
    frames: dict[str, Any] = {}
    path = Path("suite" if isinstance(source, Mapping) else source).expanduser()
    folder, hooks = path.absolute().parent, dict[str, Hook]()
    with located(str(path)):
        raw = documents.load(source, frames)
        if isinstance(raw, dict) and isinstance(raw.get("export"), str):
            raw["export"] = {"to": raw["export"]}
        suite = validation.parsed(SuiteKeys, raw)
        with located("defaults"):
            defaults = suite.defaults | {"study": _study(suite.defaults.get("study", {}), folder)}
            validation.parsed(Keys, defaults)
    experiments: dict[str, Experiment] = {}
    problems = []
    for index, given in enumerate(suite.experiments):
        try:
            with located(f"{path}: experiments.{index}"):
                own = given | {"study": _study(given.get("study", {}), folder)}
                found = _experiment(documents.merged(defaults, own), folder, frames, hooks)
                if experiments.setdefault(found.name.casefold(), found) is not found:
                    raise InputError(f'name: another is called {quoted(found.name)}. Set "name".')
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    name = suite.name or _as_name(path.stem)
    return Suite(name, folder, suite.out, suite.export, list(experiments.values()), frames)


def _study(given: Any, folder: Path) -> Config:
    with located(f"study: {given}" if isinstance(given, str) else "study"):
        if isinstance(given, str):
            path = folder / Path(given).expanduser()
            given = specfile.anchored(documents.read(path), path.parent)
        if not isinstance(given, dict):
            raise InputError("it must be a study's keys, or the path of a study file.")
    return given


def _experiment(raw: Config, folder: Path, frames: Config, hooks: dict[str, Hook]) -> Experiment:
    keys = validation.parsed(Keys, raw)
    data = _tables(keys.dataset, folder) if keys.dataset else {}
    data |= keys.model_dump(include={"label", "valid", "test"}, exclude_none=True)
    study = documents.merged(keys.study, {"data": data})
    if not (train := study["data"].get("train")):
        raise InputError("dataset: this key is required. Name a path, or a set like sklearn:wine.")
    if not keys.search:
        kept = ("seed", "max_budget")
        search = study["search"] if isinstance(study.get("search"), dict) else {}
        study["search"] = {"algorithm": "none"} | {k: v for k, v in search.items() if k in kept}
        study.pop("space", None)
    specfile.parse(study, (), "study", folder, frames)
    with located("dataset"):
        named_sets.check(train)
    if (file := keys.process_config) and file not in hooks:
        with located(f"process_config: {file}"):
            hooks[file] = usercode.names_in(folder / Path(file).expanduser()).get("process_config")  # type: ignore[assignment]
    if file and not callable(hooks[file]):
        raise InputError(f"process_config: {file} needs `def process_config(config, experiment)`.")
    name = keys.name or _as_name(re.split(r"[/:]", (keys.dataset or train).rstrip("/"))[-1])
    about = keys.model_dump(exclude={"study"}) | {"name": name}
    return Experiment(name, about, study, hooks[file] if file else None)


def _tables(dataset: str, folder: Path) -> Config:
    """A folder with a table called `train` may have `valid` and `test` too."""
    path = folder / Path(dataset).expanduser()
    found = {
        part: os.path.join(dataset, file.name)
        for part in ("train", "valid", "test")
        for file in sorted(path.glob(f"{part}.*") if os.path.isdir(path) else ())
        if file.suffix != ".query"
    }
    return found if "train" in found else {"train": dataset}


def _as_name(text: str) -> str:
    return re.sub(r"[^\w+=-]", "_", text.partition(".")[0])[:100].lstrip("+=-") or "experiment"
