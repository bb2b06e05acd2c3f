"""Turn ConfigSpace's hyperparameters and rules into a study file's dimensions and clauses.

They are told apart by their classes' names and attributes, so ConfigSpace is not imported here.
"""

import itertools
import json
import re
from collections.abc import Iterable
from typing import Any

from coord.errors import InputError, quoted
from coord.schema import clauses
from coord.schema.clauses import Clause

MOST_CLAUSES = 1000

# Without these, ForbiddenEqualsClause and EqualsCondition are both "Equals".
_RULE_AFFIXES = re.compile(r"^Forbidden|(Condition|Conjunction|Clause|Relation)$")
_COMPARISON_OF_RULE = {
    "GreaterThan": "above",
    "LessThan": "below",
    "GreaterThanEquals": "at_least",
    "LessThanEquals": "at_most",
    "Equals": "equals",
}


def dimension(parameter: Any) -> dict[str, Any]:
    """Return a hyperparameter as a dimension, without its conditions."""
    kind = type(parameter).__name__
    if kind == "CategoricalHyperparameter":
        choice = {"type": "choice", "values": _plain(parameter.choices)}
        if parameter.weights is not None:
            choice["weights"] = _plain(parameter.weights)
        return choice
    if kind == "OrdinalHyperparameter":
        return {"type": "ordinal", "values": _plain(parameter.sequence)}
    if not hasattr(parameter, "lower"):  # A constant.
        return {"type": "choice", "values": [_plain(parameter.value)]}
    return {
        "type": "int" if "Integer" in kind else "float",
        "low": _plain(parameter.lower),
        "high": _plain(parameter.upper),
        "log": bool(parameter.log),
    }


def has_density(parameter: Any) -> bool:
    return type(parameter).__name__.startswith(("Normal", "Beta"))


def child_of(condition: Any) -> str:
    """Return the name of the hyperparameter that a condition switches on."""
    if hasattr(condition, "dlcs"):  # The simple conditions in a conjunction, which share a child.
        condition = condition.dlcs[0]
    return str(condition.child.name)


def alternatives(rule: Any) -> list[Clause]:
    """Return a condition or a forbidden rule as clauses, of which one must hold."""
    kind = _RULE_AFFIXES.sub("", type(rule).__name__)
    if kind == "Or":
        return [clause for part in rule.components for clause in alternatives(part)]
    if kind == "And":
        return _multiplied_out(rule.components)
    if hasattr(rule, "left"):  # A relation between two hyperparameters.
        return [{rule.left.name: {_COMPARISON_OF_RULE[kind]: rule.right.name}}]

    parameter = rule.parent if hasattr(rule, "parent") else rule.hyperparameter
    if kind == "In":
        return [{parameter.name: sorted(_plain(list(rule.values)), key=repr)}]
    value = _plain(rule.value)
    if kind == "NotEquals":
        return [{parameter.name: {clauses.NOT: [value]}}]
    comparison = _COMPARISON_OF_RULE[kind]
    choices = dimension(parameter).get("values")
    if choices is None:
        return [{parameter.name: {comparison: value}}]
    # Listed values compare by their place in the list.
    compare = clauses.COMPARISONS[comparison]
    bound = choices.index(value)
    passing = [choice for index, choice in enumerate(choices) if compare(index, bound)]
    return [{parameter.name: passing}] if passing else []


def _multiplied_out(rules: Iterable[Any]) -> list[Clause]:
    """Return a clause for each way in which all of the rules can hold."""
    all_combinations = itertools.product(*map(alternatives, rules))
    combinations = list(itertools.islice(all_combinations, MOST_CLAUSES + 1))
    joined = [_all_of(combination) for combination in combinations]
    if len(joined) > MOST_CLAUSES:
        raise InputError(f"a rule has over {MOST_CLAUSES} alternatives. Simplify it.")
    return [clause for clause in joined if clause is not None]


def _all_of(parts: Iterable[Clause]) -> Clause | None:
    """Return one clause that holds when all of these do, or None if they never can."""
    joined: Clause = {}
    for part in parts:
        for name, test in part.items():
            joined[name] = _both_tests(name, joined[name], test) if name in joined else test
            if joined[name] is None:
                return None
    return joined


def _both_tests(name: str, first: Any, second: Any) -> Any:
    """Return one test of a dimension that passes what both do, or None if nothing does."""
    if isinstance(second, list):
        return _passing(name, second, first) or None
    if isinstance(first, list):
        return _passing(name, first, second) or None
    joined = first | second
    shared_keys = [key for key in second if key in first]
    for key in shared_keys:
        operands = first[key], second[key]
        if key == clauses.NOT:
            joined[key] = first[key] + [value for value in second[key] if value not in first[key]]
        elif first[key] == second[key]:
            joined[key] = first[key]
        elif any(isinstance(operand, str) for operand in operands):
            raise InputError(f"a rule compares {quoted(name)} twice. Split the rule.")
        elif key == "equals":
            return None
        elif key in ("above", "at_least"):
            joined[key] = max(operands)
        else:
            joined[key] = min(operands)
    return joined


def _passing(name: str, values: list[Any], test: Any) -> list[Any]:
    return [value for value in values if clauses.holds({name: test}, {name: value})]


def _plain(value: Any) -> Any:
    """Return the value in JSON's types, in place of tuples and NumPy's."""
    return json.loads(json.dumps(value, default=lambda item: item.tolist()))
