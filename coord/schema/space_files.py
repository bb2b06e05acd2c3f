"""Read other tools' spaces into coord's: ConfigSpace's JSON, YAML and PCS, and EasyRec's."""

import io
import itertools
import json
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from coord.errors import InputError, listed, located, quoted
from coord.schema import clauses
from coord.schema.clauses import Clause
from coord.schema.notes import Note

MOST_CLAUSES = 1000
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")


@dataclass
class Read:
    """In the words of a study file."""

    space: dict[str, Any] = field(default_factory=dict)
    forbid: list[Clause] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def add(self, name: Any, dimension: dict[str, Any]) -> None:
        if not isinstance(name, str) or name in self.space:
            raise InputError(f"the name {quoted(name)} is missing or used twice. Fix it.")
        self.space[name] = dimension


def from_data(raw: Any) -> Read:
    """Tell the format by its shape. Anything else is taken for coord's own."""
    if isinstance(raw, list):
        return _easyrec(raw)
    if not isinstance(raw, dict):
        return Read(raw)
    if isinstance(raw.get("hyperparameters"), list):
        return _config_space(lambda library: library.ConfigurationSpace.from_serialized_dict(raw))
    if any(isinstance(entry, dict) and "_type" in entry for entry in raw.values()):
        return _nni(raw)
    return Read(raw)


def from_pcs(text: str) -> Read:
    """Each of ConfigSpace's two readers skips the lines of the other syntax in silence."""
    lines = [line.partition("#")[0].strip() for line in text.splitlines()]
    kinds = r"\S+\s+(real|integer|categorical|ordinal)\s*[\[{]"
    is_new = any(re.match(kinds, line) for line in lines)

    def load(_: Any) -> Any:
        from ConfigSpace.read_and_write import pcs, pcs_new

        return (pcs_new if is_new else pcs).read(io.StringIO("\n".join(lines)))

    found = _config_space(load)
    for number, line in enumerate(lines, 1):
        is_rule = "|" in line or line.startswith("{") or re.fullmatch(r"[\w ]+:", line)
        if line and not is_rule and re.split(r"[\s\[{]", line)[0] not in found.space:
            raise InputError(
                f"line {number}: {quoted(line)} is not PCS. Fix it or start it with #."
            )
    return found


def _config_space(load: Any) -> Read:
    import ConfigSpace

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of old field names, and of PCS itself.
            space = load(ConfigSpace)
    except Exception as error:  # It raises KeyError, TypeError and pyparsing's errors alike.
        problem = " ".join(str(error).split())[:300]
        raise InputError(
            f"ConfigSpace cannot read it: {type(error).__name__}: {problem}. Fix that entry."
        ) from None
    found = Read()
    for name, parameter in space.items():
        found.add(name, _dimension(parameter))
        if type(parameter).__name__.startswith(("Normal", "Beta")):
            found.notes.append(Note(f"space: {name} is drawn evenly, not by its density."))
    for condition in space.conditions:
        child = (condition.dlcs[0] if hasattr(condition, "dlcs") else condition).child.name
        either = _either(condition)
        found.space[child] |= {"when": either[0]} if len(either) == 1 else {"when_any": either}
    found.forbid = [clause for rule in space.forbidden_clauses for clause in _either(rule)]
    return found


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda item: item.tolist()))


def _dimension(parameter: Any) -> dict[str, Any]:
    kind = type(parameter).__name__
    if kind == "CategoricalHyperparameter":
        weights = {"weights": _plain(parameter.weights)} if parameter.weights is not None else {}
        return {"type": "choice", "values": _plain(parameter.choices), **weights}
    if kind == "OrdinalHyperparameter":
        return {"type": "ordinal", "values": _plain(parameter.sequence)}
    if not hasattr(parameter, "lower"):
        return {"type": "choice", "values": [_plain(parameter.value)]}
    bounds = {"low": _plain(parameter.lower), "high": _plain(parameter.upper)}
    return {"type": "int" if "Integer" in kind else "float", **bounds, "log": bool(parameter.log)}


_KEYS = {
    "GreaterThan": "above",
    "LessThan": "below",
    "GreaterThanEquals": "at_least",
    "LessThanEquals": "at_most",
    "Equals": "equals",
}


def _either(rule: Any) -> list[Clause]:
    """A condition or a forbidden rule, as clauses of which one must hold."""
    kind = re.sub(r"^Forbidden|(Condition|Conjunction|Clause|Relation)$", "", type(rule).__name__)
    if kind == "Or":
        return [clause for part in rule.components for clause in _either(part)]
    if kind == "And":
        combinations = itertools.product(*map(_either, rule.components))
        joined = [_both(parts) for parts in itertools.islice(combinations, MOST_CLAUSES + 1)]
        if len(joined) > MOST_CLAUSES:
            raise InputError(f"a rule has over {MOST_CLAUSES} alternatives. Simplify it.")
        return [clause for clause in joined if clause is not None]
    if hasattr(rule, "left"):
        return [{rule.left.name: {_KEYS[kind]: rule.right.name}}]
    parameter = rule.parent if hasattr(rule, "parent") else rule.hyperparameter
    if kind == "In":
        return [{parameter.name: sorted(_plain(list(rule.values)), key=repr)}]
    value, values = _plain(rule.value), _dimension(parameter).get("values")
    if kind == "NotEquals":
        return [{parameter.name: {clauses.NOT: [value]}}]
    if values is None:
        return [{parameter.name: {_KEYS[kind]: value}}]
    compare = clauses.COMPARISONS[_KEYS[kind]]
    passing = [v for place, v in enumerate(values) if compare(place, values.index(value))]
    return [{parameter.name: passing}] if passing else []


def _both(parts: tuple[Clause, ...]) -> Clause | None:
    """None if they can never hold together."""
    joined: Clause = {}
    for name, test in (item for part in parts for item in part.items()):
        if name not in joined:
            joined[name] = test
        elif isinstance(test, list) or isinstance(joined[name], list):
            values, other = (test, joined[name]) if isinstance(test, list) else (joined[name], test)
            joined[name] = [v for v in values if clauses.holds({name: other}, {name: v})]
            if not joined[name]:
                return None
        else:
            merged = dict(joined[name])
            for key, operand in test.items():
                had = merged.setdefault(key, operand)
                if key == clauses.NOT:
                    merged[key] = had + [value for value in operand if value not in had]
                elif had != operand and str in (type(had), type(operand)):
                    raise InputError(f"a rule compares {quoted(name)} twice. Split the rule.")
                elif had != operand and key == "equals":
                    return None
                else:
                    merged[key] = (max if key in ("above", "at_least") else min)(had, operand)
            joined[name] = merged
    return joined


def _easyrec(entries: list[Any]) -> Read:
    """hyperparams.json, in which numbers are written as text."""

    def number(value: Any) -> Any:
        is_number = isinstance(value, str) and _JSON_NUMBER.fullmatch(value)
        return json.loads(value) if is_number else value

    found = Read()
    for place, entry in enumerate(entries, 1):
        kind = entry.get("type") if isinstance(entry, dict) else None
        if kind == "Categorical" and isinstance(entry.get("candidates"), list):
            dimension = {"type": "choice", "values": list(map(number, entry["candidates"]))}
        elif kind in ("Integer", "Real") and {"min_value", "max_value"} <= entry.keys():
            bounds = {"low": number(entry["min_value"]), "high": number(entry["max_value"])}
            dimension = {"type": "int" if kind == "Integer" else "float", **bounds}
        else:
            raise InputError(
                f'entry {place}: got {quoted(entry)}. Give it the type "Categorical" with '
                '"candidates", or "Integer" or "Real" with "min_value" and "max_value".'
            )
        found.add(entry.get("name"), dimension)
    return found


_NNI_COUNTS = {"randint": 2, "uniform": 2, "loguniform": 2, "quniform": 3, "qloguniform": 3}


def _nni(entries: dict[str, Any]) -> Read:
    """search_space.json, which is NNI's format."""
    found = Read()
    for name, entry in entries.items():
        with located(name):
            found.add(name, _nni_dimension(entry if isinstance(entry, dict) else {}))
    return found


def _nni_dimension(entry: dict[str, Any]) -> dict[str, Any]:
    kind, values = entry.get("_type"), entry.get("_value")
    if kind not in ("choice", *_NNI_COUNTS) or not isinstance(values, list):
        raise InputError(
            f'got {quoted(entry)}. Give it a list as "_value", and as "_type" one of '
            f"{listed(['choice', *_NNI_COUNTS])}."
        )
    if kind == "choice":
        if any(isinstance(value, dict) and "_name" in value for value in values):
            raise InputError('nested choices are not read. Write the space with "when" instead.')
        return {"type": "choice", "values": list({repr(v): v for v in values}.values())}
    if len(values) != _NNI_COUNTS[kind] or not all(map(clauses.is_number, values)):
        raise InputError(f"{kind} takes {_NNI_COUNTS[kind]} numbers. Fix its _value.")
    low, high, *step = values
    high -= kind == "randint"  # Its upper end is left out.
    if low == high:
        return {"type": "choice", "values": [low]}
    is_whole = kind == "randint" or (step and all(type(value) is int for value in values))
    dimension = {"type": "int" if is_whole else "float", "low": low, "high": high}
    return dimension | {"log": "log" in kind} | ({"step": step[0]} if step else {})
