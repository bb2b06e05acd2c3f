"""Read a JSON, YAML or TOML file into JSON's types."""

import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from coord.base import limits
from coord.errors import InputError, quoted

SUFFIXES = (".json", ".yaml", ".yml", ".toml")
_TOO_DEEP = f"it is nested too deeply: the limit is {limits.NESTING} levels. Flatten it."


def text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.STUDY_BYTES + 1)
        if len(content) > limits.STUDY_BYTES:
            raise InputError(
                f"it is over the limit of {limits.STUDY_BYTES >> 20} MiB. Keep tables in files of "
                "their own, and write a range in place of a long list."
            )
        is_utf16 = content[:2] in (b"\xff\xfe", b"\xfe\xff")  # As PowerShell writes it.
        return content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except OSError as error:
        raise InputError(
            f"cannot read it: {error.strerror}. Check the path, or write a study with `coord init`."
        ) from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8.") from None


def read(path: Path) -> Any:
    content = text(path)
    try:
        if path.suffix.lower() in (".yaml", ".yml"):
            return plain(_yaml(content), {})
        if path.suffix.lower() == ".toml":
            return plain(tomllib.loads(content), {})
        return plain(json.loads(content, object_pairs_hook=_without_repeats), {})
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


def load(source: Any, frames: dict[str, Any]) -> Any:
    return plain(source, frames) if isinstance(source, Mapping) else read(Path(source).expanduser())


def _yaml(content: str) -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        depth = 0

        def construct_document(self, node: Any) -> Any:
            # Merging aliases multiplies their keys, so the nodes are counted before that.
            _check_size(node, lambda one: one if isinstance(one, tuple) else _inside(one.value))
            return super().construct_document(node)

        def compose_node(self, parent: Any, index: Any) -> Any:
            self.depth += 1
            if self.depth > limits.NESTING + 1:
                raise InputError(_TOO_DEEP)
            node = super().compose_node(parent, index)
            self.depth -= 1
            return node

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
        return yaml.load(content, Loader)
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


def _inside(value: Any) -> Sequence[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    return value if isinstance(value, list | tuple) else ()


def _check_size(value: Any, inside: Any, most_levels: int = 2 * limits.NESTING + 1) -> None:
    level, count = [value], 0
    for _ in range(most_levels + 1):
        below: list[Any] = []
        for item in level:
            below += inside(item)
            if count + len(below) > limits.VALUES:
                raise InputError(f"it holds over {limits.VALUES:,} values. Shorten its lists.")
        if not below:
            return
        level, count = below, count + len(below)
    raise InputError(_TOO_DEEP)


def plain(value: Any, frames: dict[str, Any]) -> Any:
    """A copy of `value` made of JSON's types, with each DataFrame moved to `frames`."""

    def convert(item: Any) -> Any:
        if hasattr(item, "columns"):
            known = (name for name, frame in frames.items() if frame is item)
            name = next(known, f"DataFrame {len(frames) + 1}")
            frames[name] = item
            return name
        if isinstance(item, Mapping):
            return dict(item)
        if isinstance(item, os.PathLike) or hasattr(item, "isoformat"):
            return str(item)
        if hasattr(item, "tolist"):
            return item.tolist()
        raise TypeError(f"{item!r} is a {type(item).__name__}")

    _check_size(value, _inside, limits.NESTING)
    try:
        return json.loads(json.dumps(value, default=convert, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{error}. Use only text, finite numbers, lists and objects.") from None


def merged(base: Any, changes: Any) -> Any:
    """Objects merge key by key, and anything else is replaced."""
    if not isinstance(base, dict) or not isinstance(changes, dict):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def dotted(keys: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in keys.items():
        if isinstance(value, dict) and value:
            flat |= {f"{key}.{inner}": item for inner, item in dotted(value).items()}
        else:
            flat[key] = value
    return flat


def differing(each: Sequence[Mapping[str, Any]]) -> list[str]:
    names = dict.fromkeys(name for keys in each for name in keys)
    return [name for name in names if len({repr(keys.get(name)) for keys in each}) > 1]


def encoded(value: Any) -> bytes:
    return json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n"
