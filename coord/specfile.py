"""Read a study from a file or a dict, and word what is wrong with it."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from coord import space_files, spec
from coord.errors import InputError, located, quoted, suggest

SUFFIXES = (".json", ".yaml", ".yml", ".toml")

_SECTIONS: dict[str, type[spec.Section]] = {
    "data": spec.Data,
    "trial": spec.Trial,
    "final": spec.Final,
    "search": spec.Search,
    "stop": spec.Stop,
    "resources": spec.Resources,
    "space": spec.Dimension,
}
# Keys that are reserved for the study file but do nothing in this version.
_RESERVED = {
    "final.refit",
    *(f"data.{key}" for key in ("weight", "margin", "group", "time", "missing", "folds")),
}


@dataclass(frozen=True)
class StudyFile:
    spec: spec.Spec
    where: str
    folder: Path
    frames: dict[str, Any] = field(default_factory=dict)  # DataFrames, by their stand-in paths
    notes: list[str] = field(default_factory=list)


def load(study: str | os.PathLike[str] | Mapping[str, Any], overrides: Iterable[str]) -> StudyFile:
    frames: dict[str, Any] = {}
    is_dict = isinstance(study, Mapping)
    path = Path("study" if isinstance(study, Mapping) else study).expanduser()
    folder = path.absolute().parent
    with located(str(path)):
        raw = _plain(study if is_dict else _parse(path), frames)
        if not isinstance(raw, dict):
            raise InputError('a study is an object. Write {"data": {"train": ..., "label": ...}}.')
        # An override may name the space's file, or change a dimension in that file.
        overrides = list(overrides)
        for override in (one for one in overrides if one.startswith("space=")):
            _override(raw, override)
        read = _space(raw["space"], folder) if raw.get("space") is not None else space_files.Read()
        raw |= {"space": read.space} if raw.get("space") is not None else {}
        for override in (one for one in overrides if not one.startswith("space=")):
            _override(raw, override)
        try:
            parsed = spec.Spec.model_validate(raw)
            search = parsed.search.model_copy(update={"forbid": read.forbid + parsed.search.forbid})
            parsed = parsed.model_copy(update={"search": search})
            return StudyFile(parsed, str(path), folder, frames, read.notes)
        except ValidationError as error:
            # A misspelt key also leaves the right one missing: name the misspelling.
            first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
            raise InputError(_explain(first)) from None


def _space(given: Any, folder: Path) -> space_files.Read:
    if not isinstance(given, str):
        with located("space"):
            return space_files.from_data(given)
    with located(f"space: {given}"):
        path = folder / Path(given).expanduser()
        if path.suffix.lower() == ".pcs":
            read = space_files.from_pcs(_text(path))
        else:
            read = space_files.from_data(_plain(_parse(path), {}))
        if not read.space:
            raise InputError("it holds no dimension. Name a file in a format that has some.")
        return read


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise InputError(
            f"cannot read it: {error.strerror}. Check the path, or write a study with `coord init`."
        ) from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8.") from None


def _parse(path: Path) -> Any:
    text = _text(path)
    try:
        if path.suffix.lower() in (".yaml", ".yml"):
            return _parse_yaml(text)
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text)
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno}, column {error.colno}: broken JSON: {error.msg}. "
            "Fix the commas, quotes or brackets there."
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"broken TOML: {error}. Fix the syntax there.") from None
    except RecursionError:
        raise InputError("it is nested too deeply. Flatten it.") from None


def _parse_yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            _without_repeats([(str(key.value), None) for key, _ in node.value])
            return super().construct_mapping(node, deep)

    def as_list(loader: Loader, node: Any) -> list[Any]:
        return loader.construct_sequence(node, deep=True)

    # YAML 1.1 takes 1e-3 for text.
    exponent = re.compile(r"^[-+]?[0-9]+\.?[0-9]*[eE][-+]?[0-9]+$")
    Loader.add_implicit_resolver("tag:yaml.org,2002:float", exponent, list("-+0123456789"))
    # ConfigSpace writes its lists of choices with this tag.
    Loader.add_constructor("tag:yaml.org,2002:python/tuple", as_list)
    try:
        return yaml.load(text, Loader)
    except (yaml.YAMLError, ValueError) as error:
        problem = " ".join(str(error).split())
        raise InputError(f"broken YAML: {problem}. Fix the syntax there.") from None


def _without_repeats(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise InputError(f"the key {quoted(key)} appears twice. Remove one.")
        result[key] = value
    return result


def _plain(value: Any, frames: dict[str, Any]) -> Any:
    """A copy of `value` made of JSON's types, with each DataFrame moved to `frames`."""

    def convert(item: Any) -> Any:
        if hasattr(item, "columns"):
            name = f"DataFrame {len(frames) + 1}"
            frames[name] = item
            return name
        if isinstance(item, Mapping):
            return dict(item)
        if isinstance(item, os.PathLike) or hasattr(item, "isoformat"):
            return str(item)
        if hasattr(item, "tolist"):
            return item.tolist()
        raise TypeError(f"{item!r} is a {type(item).__name__}")

    try:
        return json.loads(json.dumps(value, default=convert, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{error}. Use only text, finite numbers, lists and objects.") from None


def _override(raw: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals or not key:
        raise InputError(f"{quoted(override)} is not KEY=VALUE. Write it like stop.seconds=60.")
    *parents, last = key.split(".")
    for parent in parents:
        raw = raw.setdefault(parent, {})
        if not isinstance(raw, dict):
            raise InputError(f"{key}: {parent} is not an object. Set {parent} as a whole.")
    try:
        is_text = key in ("name", "comment", "data.label", "trial.run_id")
        is_text |= key == "search.start" and text[:1] not in '["'  # A signature may be digits.
        raw[last] = text if is_text else _plain(json.loads(text), {})
    except json.JSONDecodeError:
        raw[last] = text


def _explain(error: ErrorDetails) -> str:
    path = [str(part) for part in error["loc"] if not isinstance(part, int)]
    where, kind, got = ".".join(path), error["type"], error["input"]
    if kind == "extra_forbidden":
        if where in _RESERVED:
            return f"{where}: this version of coord does not support this key. Remove it."
        section = _SECTIONS[path[0]] if len(path) > 1 else spec.Spec
        section = spec.Reading if where.startswith("trial.metric.") else section
        return f"{where}: unknown key. {suggest(path[-1], section.model_fields)}"
    if kind == "missing":
        return f"{where}: this key is required. Add it."
    if kind == "value_error":
        return f"{where}: {error['ctx']['error']}"
    if kind == "literal_error":
        choices = re.findall(r"'([^']+)'", error["ctx"]["expected"])
        return f"{where}: {quoted(got)} is not supported. {suggest(str(got), choices)}"
    wanted = re.sub(r"^\w+ should ", "", error["msg"]).replace("valid ", "")
    if kind in ("model_type", "dict_type"):
        wanted = "be an object, with keys and values"
    elif where == "resources.pool":
        wanted = 'be a name of up to 64 letters, digits, "-" and "_"'
    elif where == "trial.function":
        wanted = 'be written as "module:name"'
    return f"{where}: got {quoted(got)}. It must {wanted.replace('a integer', 'an integer')}."
