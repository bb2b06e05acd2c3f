"""Read other tools' spaces into coord's: ConfigSpace's JSON, YAML and PCS, EasyRec's and NNI's."""

import io
import json
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from coord.errors import InputError, listed, located, quoted
from coord.schema import clauses, config_space
from coord.schema.clauses import Clause
from coord.schema.notes import Note

_LONGEST_PROBLEM = 300  # Characters of a library's message.
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")
# Only the newer syntax names a type, as in `eta real [0.01, 1] [0.1]`.
_NEW_PCS_DIMENSION = re.compile(r"\S+\s+(real|integer|categorical|ordinal)\s*[\[{]")
_PCS_HEADING = re.compile(r"[\w ]+:")  # Such as "Conditionals:".
_END_OF_PCS_NAME = re.compile(r"[\s\[{]")
# How many numbers each of NNI's ranges takes.
_NNI_RANGES = {"randint": 2, "uniform": 2, "loguniform": 2, "quniform": 3, "qloguniform": 3}


@dataclass
class Translation:
    """A space in the words of a study file."""

    space: dict[str, Any] = field(default_factory=dict)
    forbid: list[Clause] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def add(self, name: Any, dimension: dict[str, Any]) -> None:
        if not isinstance(name, str) or name in self.space:
            raise InputError(f"the name {quoted(name)} is missing or used twice. Fix it.")
        self.space[name] = dimension


def from_data(raw: Any) -> Translation:
    """Return a space whose format shows in its shape. Anything else is taken for coord's own."""
    if isinstance(raw, list):
        return _from_easyrec(raw)
    if not isinstance(raw, dict):
        return Translation(raw)
    if isinstance(raw.get("hyperparameters"), list):
        from ConfigSpace import ConfigurationSpace

        return _from_config_space(lambda: ConfigurationSpace.from_serialized_dict(raw))
    if any(isinstance(entry, dict) and "_type" in entry for entry in raw.values()):
        return _from_nni(raw)
    return Translation(raw)


def from_pcs(text: str) -> Translation:
    """Return the space in a PCS file, of the older or the newer syntax."""
    lines = [line.partition("#")[0].strip() for line in text.splitlines()]

    def load() -> Any:
        from ConfigSpace.read_and_write import pcs, pcs_new

        syntax = pcs_new if any(map(_NEW_PCS_DIMENSION.match, lines)) else pcs
        return syntax.read(io.StringIO("\n".join(lines)))

    translation = _from_config_space(load)
    # Each of ConfigSpace's two readers skips the lines of the other syntax in silence.
    for number, line in enumerate(lines, 1):
        is_rule = "|" in line or line.startswith("{")
        if not line or is_rule or _PCS_HEADING.fullmatch(line):
            continue
        name = _END_OF_PCS_NAME.split(line)[0]
        if name not in translation.space:
            raise InputError(
                f"line {number}: {quoted(line)} is not PCS. Fix it or start it with #."
            )
    return translation


def _from_config_space(load: Callable[[], Any]) -> Translation:
    """Return the ConfigurationSpace that `load` gives, with its conditions and forbidden rules."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of old field names, and of PCS itself.
            space = load()
    except Exception as error:  # It raises KeyError, TypeError and pyparsing's errors alike.
        problem = " ".join(str(error).split())[:_LONGEST_PROBLEM]
        raise InputError(
            f"ConfigSpace cannot read it: {type(error).__name__}: {problem}. Fix that entry."
        ) from None

    translation = Translation()
    for name, parameter in space.items():
        translation.add(name, config_space.dimension(parameter))
        if config_space.has_density(parameter):
            translation.notes.append(Note(f"space: {name} is drawn evenly, not by its density."))
    for condition in space.conditions:
        dimension = translation.space[config_space.child_of(condition)]
        alternatives = config_space.alternatives(condition)
        if len(alternatives) == 1:
            dimension["when"] = alternatives[0]
        else:
            dimension["when_any"] = alternatives
    for rule in space.forbidden_clauses:
        translation.forbid += config_space.alternatives(rule)
    return translation


def _from_easyrec(entries: list[Any]) -> Translation:
    """Return the space in EasyRec's hyperparams.json."""
    translation = Translation()
    for number, entry in enumerate(entries, 1):
        with located(f"entry {number}"):
            dimension = _easyrec_dimension(entry)
        translation.add(entry.get("name"), dimension)
    return translation


def _easyrec_dimension(entry: Any) -> dict[str, Any]:
    kind = entry.get("type") if isinstance(entry, dict) else None
    if kind == "Categorical" and isinstance(entry.get("candidates"), list):
        return {"type": "choice", "values": list(map(_unquoted_number, entry["candidates"]))}
    if kind in ("Integer", "Real") and "min_value" in entry and "max_value" in entry:
        return {
            "type": "int" if kind == "Integer" else "float",
            "low": _unquoted_number(entry["min_value"]),
            "high": _unquoted_number(entry["max_value"]),
        }
    raise InputError(
        f'got {quoted(entry)}. Give it the type "Categorical" with "candidates", or "Integer" or '
        '"Real" with "min_value" and "max_value".'
    )


def _unquoted_number(value: Any) -> Any:
    """Return the value, as a number if it spells one. EasyRec writes numbers as text."""
    if isinstance(value, str) and _JSON_NUMBER.fullmatch(value):
        return json.loads(value)
    return value


def _from_nni(entries: dict[str, Any]) -> Translation:
    """Return the space in NNI's search_space.json."""
    translation = Translation()
    for name, entry in entries.items():
        with located(name):
            translation.add(name, _nni_dimension(entry if isinstance(entry, dict) else {}))
    return translation


def _nni_dimension(entry: dict[str, Any]) -> dict[str, Any]:
    kind = entry.get("_type")
    values = entry.get("_value")
    known_kinds = ["choice", *_NNI_RANGES]
    if kind not in known_kinds or not isinstance(values, list):
        raise InputError(
            f'got {quoted(entry)}. Give it a list as "_value", and as "_type" one of '
            f"{listed(known_kinds)}."
        )
    if kind != "choice":
        return _nni_range(kind, values)
    if any(isinstance(value, dict) and "_name" in value for value in values):
        raise InputError('nested choices are not read. Write the space with "when" instead.')
    distinct = {repr(value): value for value in values}
    return {"type": "choice", "values": list(distinct.values())}


def _nni_range(kind: str, numbers: list[Any]) -> dict[str, Any]:
    if len(numbers) != _NNI_RANGES[kind] or not all(map(clauses.is_number, numbers)):
        raise InputError(f"{kind} takes {_NNI_RANGES[kind]} numbers. Fix its _value.")
    low, high = numbers[:2]
    if kind == "randint":
        high -= 1  # Its upper end is left out.
    if low == high:
        return {"type": "choice", "values": [low]}
    has_step = len(numbers) == 3
    is_whole = kind == "randint" or (has_step and all(type(number) is int for number in numbers))
    dimension = {
        "type": "int" if is_whole else "float",
        "low": low,
        "high": high,
        "log": "log" in kind,
    }
    if has_step:
        dimension["step"] = numbers[2]
    return dimension
