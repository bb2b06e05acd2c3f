"""Check a space's conditions, forbidden combinations and starting configurations."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from coord.errors import InputError, listed, located, quoted, suggest
from coord.schema import clauses
from coord.schema.clauses import Clause
from coord.schema.dimension import Dimension
from coord.schema.record import Config

Dimensions = dict[str, Dimension]


def parents_first(space: Dimensions) -> list[str]:
    """Return the dimensions' names, each after those that its conditions read."""
    parents = {name: dimension.parents for name, dimension in space.items()}
    return list(TopologicalSorter(parents).static_order())


def check(space: Dimensions, forbid: list[Clause]) -> None:
    """Refuse a clause that names what the space lacks, and conditions that form a circle."""
    for name, dimension in space.items():
        with located(f"space.{name}.when"):
            for clause in dimension.when, *(dimension.when_any or ()):
                _check_clause(clause, space)
    with located("search.forbid"):
        for clause in forbid:
            _check_clause(clause, space)
    try:
        parents_first(space)
    except CycleError as error:
        circle = error.args[1][1:]  # graphlib lists its first name at both ends.
        raise InputError(
            f'space: {listed(circle)} depend on each other. Remove one "when".'
        ) from None


def _check_clause(clause: Clause, space: Dimensions) -> None:
    for name in clauses.names(clause):
        _check_name(name, space)
    for name, test in clause.items():
        if isinstance(test, list):
            _check_listed_values(name, test, space[name])
        else:
            _check_comparisons(name, test, space)


def _check_listed_values(name: str, values: list[Any], dimension: Dimension) -> None:
    for value in values:
        _check_value(name, value, dimension)
    if dimension.type == "float" and not dimension.step:
        raise InputError(
            f'{quoted(name)} is a range. Make it a "choice", or write {{"above": 0.5}}.'
        )


def _check_comparisons(name: str, test: dict[str, Any], space: Dimensions) -> None:
    for value in test.get(clauses.NOT, ()):
        _check_value(name, value, space[name])
    for key, operand in test.items():
        if key in (clauses.NOT, "equals"):  # These need no order.
            continue
        sides = [name, operand] if isinstance(operand, str) else [name]
        for side in sides:
            if not all(map(clauses.is_number, space[side].values or ())):
                raise InputError(f"{quoted(side)} is not a number. List its values instead.")


def _check_name(name: str, space: Dimensions) -> None:
    if name not in space:
        raise InputError(f"no dimension {quoted(name)}. {suggest(name, space)}")


def _check_value(name: str, value: Any, dimension: Dimension) -> None:
    if not dimension.allows(value):
        raise InputError(f"{name} is never {quoted(value)}. Use {_allowed_values(dimension)}.")


def _allowed_values(dimension: Dimension) -> str:
    if dimension.values:
        return listed(dimension.values)
    kind = "a whole number" if dimension.type == "int" else "a number"
    steps = f" in steps of {dimension.step:g}" if dimension.step else ""
    return f"{kind} from {dimension.low:g} to {dimension.high:g}{steps}"


def without(
    space: Dimensions, forbid: list[Clause], ignored: list[str]
) -> tuple[Dimensions, list[Clause]]:
    """Return the space and its forbidden combinations without the ignored dimensions.

    A test on an ignored dimension counts as met in a condition, and as not met in `forbid`.
    """
    with located("search.ignore"):
        for name in ignored:
            _check_name(name, space)
    kept = {
        name: _without_conditions_on(ignored, dimension)
        for name, dimension in space.items()
        if name not in ignored
    }
    return kept, [clause for clause in forbid if not _reads_any(clause, ignored)]


def _without_conditions_on(ignored: list[str], dimension: Dimension) -> Dimension:
    def remaining(clause: Clause) -> Clause:
        return {
            name: test for name, test in clause.items() if not _reads_any({name: test}, ignored)
        }

    when_any = None
    if dimension.when_any is not None:
        alternatives = [remaining(clause) for clause in dimension.when_any]
        if all(alternatives):  # Otherwise one has no test left, and always holds.
            when_any = alternatives
    return dimension.model_copy(update={"when": remaining(dimension.when), "when_any": when_any})


def _reads_any(clause: Clause, names: list[str]) -> bool:
    return not set(names).isdisjoint(clauses.names(clause))


def completed(values: Config, space: Dimensions, forbid: list[Clause], fill: Config) -> Config:
    """Return `values` as a point of the space. What they lack comes from `fill`, or is central."""
    for name, value in values.items():
        _check_name(name, space)
        _check_value(name, value, space[name])
    config: Config = {}
    for name in parents_first(space):
        dimension = space[name]
        if dimension.is_active(config):
            value = values.get(name, fill.get(name, dimension.middle))
            config[name] = dimension.typed(value)
        elif name in values:
            raise InputError(f"{quoted(name)} is inactive beside the other values. Remove it.")
    if clauses.any_holds(forbid, config):
        raise InputError(f"{quoted(config)} is forbidden. Change a value.")
    return config
