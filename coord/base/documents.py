"""Read a JSON, YAML or TOML file into JSON's types, and merge and compare such documents."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from coord.base import limits
from coord.errors import InputError, quoted

SUFFIXES = (".json", ".yaml", ".yml", ".toml")

_TOO_DEEP = f"it is nested too deeply: the limit is {limits.NESTING} levels. Flatten it."
_NUMBER_WITH_EXPONENT = re.compile(r"^[-+]?[0-9]+\.?[0-9]*[eE][-+]?[0-9]+$")
_YAML_NODE_LEVELS = 2 * limits.NESTING + 1  # A mapping's pairs are a level of their own.


def text(path: Path) -> str:
    """Return the text of a study's file. It may be UTF-16, as PowerShell writes it."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.STUDY_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read it: {error.strerror}. Check the path, or write a study with `coord init`."
        ) from None
    if len(content) > limits.STUDY_BYTES:
        raise InputError(
            f"it is over the limit of {limits.STUDY_BYTES >> 20} MiB. Keep tables in files of "
            "their own, and write a range in place of a long list."
        )
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8.") from None


def read(path: Path) -> Any:
    """Return a file's document. It is JSON, unless its suffix says YAML or TOML."""
    content = text(path)
    suffix = path.suffix.lower()
    try:
        if suffix in (".yaml", ".yml"):
            document = _parse_yaml(content)
        elif suffix == ".toml":
            document = tomllib.loads(content)
        else:
            document = json.loads(content, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno}, column {error.colno}: broken JSON: {error.msg}. "
            "Fix the commas, quotes or brackets there."
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"broken TOML: {error}. Fix the syntax there.") from None
    except ValueError:
        raise InputError("a number in it has thousands of digits. Shorten it.") from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    return plain(document, {})


def load(source: Any, frames: dict[str, Any]) -> Any:
    """Return the document of a path or a mapping. Any DataFrame in it moves to `frames`."""
    if isinstance(source, Mapping):
        return plain(source, frames)
    return read(Path(source).expanduser())


def _parse_yaml(content: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        """Refuses repeated keys, and a document that is too large or too deep."""

        depth = 0

        def compose_node(self, parent: Any, index: Any) -> Any:
            self.depth += 1
            if self.depth > limits.NESTING + 1:
                raise InputError(_TOO_DEEP)
            node = super().compose_node(parent, index)
            self.depth -= 1
            return node

        def construct_document(self, node: Any) -> Any:
            # Merging aliases multiplies their keys, so the nodes are counted before that.
            _check_size(node, _children_of_node, _YAML_NODE_LEVELS)
            return super().construct_document(node)

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            _without_repeats([(str(key.value), value) for key, value in node.value])
            return super().construct_mapping(node, deep)

    def as_list(loader: Loader, node: Any) -> list[Any]:
        return loader.construct_sequence(node, deep=True)

    # YAML 1.1 takes 1e-3 for text.
    first_characters = list("-+0123456789")
    Loader.add_implicit_resolver("tag:yaml.org,2002:float", _NUMBER_WITH_EXPONENT, first_characters)
    # ConfigSpace writes its lists of choices with this tag.
    Loader.add_constructor("tag:yaml.org,2002:python/tuple", as_list)
    try:
        return yaml.load(content, Loader)
    except (yaml.YAMLError, ValueError) as error:
        problem = " ".join(str(error).split())
        raise InputError(f"broken YAML: {problem}. Fix the syntax there.") from None


def _without_repeats(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    """Return the pairs as a dict, and refuse a key that appears twice."""
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"the key {quoted(key)} appears twice. Remove one.")
        mapping[key] = value
    return mapping


def _children(value: Any) -> Sequence[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    return value if isinstance(value, list | tuple) else ()


def _children_of_node(node: Any) -> Sequence[Any]:
    """Return what a YAML node holds. A mapping's holds pairs of nodes."""
    return node if isinstance(node, tuple) else _children(node.value)


def _check_size(root: Any, children_of: Callable[[Any], Sequence[Any]], most_levels: int) -> None:
    """Refuse a tree that is too large or too deep. It is walked a level at a time."""
    level = [root]
    count = 0
    for _ in range(most_levels + 1):
        next_level: list[Any] = []
        for item in level:
            next_level += children_of(item)
            if count + len(next_level) > limits.VALUES:
                raise InputError(f"it holds over {limits.VALUES:,} values. Shorten its lists.")
        if not next_level:
            return
        count += len(next_level)
        level = next_level
    raise InputError(_TOO_DEEP)


def plain(value: Any, frames: dict[str, Any]) -> Any:
    """Return a copy made of JSON's types. A DataFrame moves to `frames`, and leaves its name."""

    def convert(item: Any) -> Any:
        if hasattr(item, "columns"):
            return _stand_in_for(item, frames)
        if isinstance(item, Mapping):
            return dict(item)
        if isinstance(item, os.PathLike) or hasattr(item, "isoformat"):
            return str(item)
        if hasattr(item, "tolist"):
            return item.tolist()
        raise TypeError(f"{item!r} is a {type(item).__name__}")

    _check_size(value, _children, limits.NESTING)
    try:
        return json.loads(json.dumps(value, default=convert, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{error}. Use only text, finite numbers, lists and objects.") from None


def _stand_in_for(frame: Any, frames: dict[str, Any]) -> str:
    """Return the frame's name in `frames`, after adding it there if it is new."""
    for name, known in frames.items():
        if known is frame:
            return name
    name = f"DataFrame {len(frames) + 1}"
    frames[name] = frame
    return name


def merged(base: Any, changes: Any) -> Any:
    """Return `base` with the changes. Objects merge key by key, and anything else is replaced."""
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def dotted(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return the document flat, with keys such as `stop.seconds`."""
    flat = {}
    for key, value in document.items():
        if isinstance(value, dict) and value:
            for inner_key, inner_value in dotted(value).items():
                flat[f"{key}.{inner_key}"] = inner_value
        else:
            flat[key] = value
    return flat


def differing(documents: Sequence[Mapping[str, Any]]) -> list[str]:
    """Return the keys whose values are not the same in all of the documents."""
    keys = []
    for key in dict.fromkeys(key for document in documents for key in document):
        values = {repr(document.get(key)) for document in documents}
        if len(values) > 1:
            keys.append(key)
    return keys


def encoded(value: Any) -> bytes:
    """Return the content of a JSON file for people to read."""
    return json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n"
