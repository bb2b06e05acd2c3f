"""The tests on a configuration that make up conditions and forbidden combinations.

A clause maps dimensions to tests, all of which must hold. A test is a list of values, or
comparisons such as `{"above": 1}`. No test holds for a dimension that is inactive.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from coord.errors import listed, quoted
from coord.schema.record import Config

Clause = dict[str, Any]

NOT = "not"
# Each compares with a number, or with the dimension that a text names.
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "above": operator.gt,
    "below": operator.lt,
    "at_least": operator.ge,
    "at_most": operator.le,
    "equals": operator.eq,
}


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def well_formed(clause: Clause) -> Clause:
    """For pydantic: raises ValueError."""
    for name, test in clause.items():
        if isinstance(test, list):
            if not test:
                raise ValueError(f"{quoted(name)} lists no value. Add one.")
            continue
        if not isinstance(test, dict) or not test or not test.keys() <= {NOT, *COMPARISONS}:
            raise ValueError(
                f"{quoted(name)} has {quoted(test)}. Give a list of its values, or an object "
                f"with any of {listed([*COMPARISONS, NOT])}."
            )
        for key, operand in test.items():
            if key == NOT and not isinstance(operand, list):
                raise ValueError(f'"not" takes a list of the values of {quoted(name)}. Write one.')
            if key != NOT and not (is_number(operand) or isinstance(operand, str)):
                raise ValueError(f"{quoted(key)} takes a number or a dimension's name. Give one.")
    return clause


def names(clause: Clause) -> list[str]:
    """The dimensions that it reads."""
    tests = (test for test in clause.values() if isinstance(test, dict))
    return [*clause, *(other for test in tests for other in test.values() if type(other) is str)]


def holds(clause: Clause, config: Config) -> bool:
    return all(name in config and _passes(config[name], clause[name], config) for name in clause)


def any_holds(clauses: Iterable[Clause], config: Config) -> bool:
    return any(holds(clause, config) for clause in clauses)


def _passes(value: Any, test: Any, config: Config) -> bool:
    if isinstance(test, list):
        return value in test
    for key, operand in test.items():
        if key == NOT:
            if value in operand:
                return False
        elif (isinstance(operand, str) and operand not in config) or not COMPARISONS[key](
            value, config[operand] if isinstance(operand, str) else operand
        ):
            return False
    return True
