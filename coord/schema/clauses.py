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
    """Tell whether a value is an int or a float. A boolean is neither."""
    return type(value) in (int, float)


def well_formed(clause: Clause) -> Clause:
    """Return the clause, or raise a ValueError for pydantic if a test has the wrong shape."""
    for name, test in clause.items():
        if not isinstance(test, list):
            _check_comparisons(name, test)
        elif not test:
            raise ValueError(f"{quoted(name)} lists no value. Add one.")
    return clause


def _check_comparisons(name: str, test: Any) -> None:
    known_keys = [*COMPARISONS, NOT]
    if not isinstance(test, dict) or not test or not test.keys() <= set(known_keys):
        raise ValueError(
            f"{quoted(name)} has {quoted(test)}. Give a list of its values, or an object "
            f"with any of {listed(known_keys)}."
        )
    for key, operand in test.items():
        if key == NOT and not isinstance(operand, list):
            raise ValueError(f'"not" takes a list of the values of {quoted(name)}. Write one.')
        if key != NOT and not (is_number(operand) or isinstance(operand, str)):
            raise ValueError(f"{quoted(key)} takes a number or a dimension's name. Give one.")


def names(clause: Clause) -> list[str]:
    """Return the dimensions that the clause tests, and those that it compares them with."""
    dimensions = list(clause)
    for test in clause.values():
        if isinstance(test, dict):
            dimensions += [operand for operand in test.values() if isinstance(operand, str)]
    return dimensions


def holds(clause: Clause, config: Config) -> bool:
    return all(
        name in config and _passes(config[name], test, config) for name, test in clause.items()
    )


def any_holds(clauses: Iterable[Clause], config: Config) -> bool:
    return any(holds(clause, config) for clause in clauses)


def _passes(value: Any, test: Any, config: Config) -> bool:
    if isinstance(test, list):
        return value in test
    return all(_compares(value, key, operand, config) for key, operand in test.items())


def _compares(value: Any, key: str, operand: Any, config: Config) -> bool:
    if key == NOT:
        return value not in operand
    if isinstance(operand, str):  # The name of another dimension.
        return operand in config and COMPARISONS[key](value, config[operand])
    return COMPARISONS[key](value, operand)
