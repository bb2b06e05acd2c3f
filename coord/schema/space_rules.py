"""Check a space's conditions, forbidden combinations and starting configurations."""

from graphlib import CycleError, TopologicalSorter

from coord.errors import InputError, listed, located, quoted, suggest
from coord.schema import clauses
from coord.schema.clauses import Clause
from coord.schema.record import Config
from coord.schema.spec import Dimension

Dimensions = dict[str, Dimension]


def parents_first(space: Dimensions) -> list[str]:
    return list(TopologicalSorter({k: dim.parents for k, dim in space.items()}).static_order())


def check(space: Dimensions, forbid: list[Clause]) -> None:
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
        raise InputError(
            f'space: {listed(error.args[1][1:])} depend on each other. Remove one "when".'
        ) from None


def _check_clause(clause: Clause, space: Dimensions) -> None:
    for name in clauses.names(clause):
        if name not in space:
            raise InputError(f"no dimension {quoted(name)}. {suggest(name, space)}")
    for name, test in clause.items():
        dimension = space[name]
        for value in test if isinstance(test, list) else test.get(clauses.NOT, ()):
            if not dimension.allows(value):
                raise InputError(f"{name} is never {quoted(value)}. {_advice(dimension)}")
        if isinstance(test, list) and dimension.type == "float" and not dimension.step:
            raise InputError(
                f'{quoted(name)} is a range. Make it a "choice", or write {{"above": 0.5}}.'
            )
        for key, other in test.items() if isinstance(test, dict) else ():
            for side in [name, other] if isinstance(other, str) else [name]:
                is_ordered = key not in (clauses.NOT, "equals")
                if is_ordered and not all(map(clauses.is_number, space[side].values or ())):
                    raise InputError(f"{quoted(side)} is not a number. List its values instead.")


def _advice(dimension: Dimension) -> str:
    if dimension.values:
        return f"Use {listed(dimension.values)}."
    steps = f" in steps of {dimension.step:g}" if dimension.step else ""
    kind = "a whole number" if dimension.type == "int" else "a number"
    return f"Use {kind} from {dimension.low:g} to {dimension.high:g}{steps}."


def without(
    space: Dimensions, forbid: list[Clause], ignored: list[str]
) -> tuple[Dimensions, list[Clause]]:
    """A test on an ignored dimension counts as met in a condition, and as not met in `forbid`."""
    for name in ignored:
        if name not in space:
            raise InputError(f"search.ignore: no dimension {quoted(name)}. {suggest(name, space)}")

    def reads_none(clause: Clause) -> bool:
        return not set(clauses.names(clause)) & set(ignored)

    def rest(clause: Clause) -> Clause:
        return {name: test for name, test in clause.items() if reads_none({name: test})}

    kept = {}
    for name, dimension in space.items():
        if name not in ignored:
            either = None if dimension.when_any is None else list(map(rest, dimension.when_any))
            when_any = either if all(either or ()) else None
            changes = {"when": rest(dimension.when), "when_any": when_any}
            kept[name] = dimension.model_copy(update=changes)
    return kept, list(filter(reads_none, forbid))


def completed(values: Config, space: Dimensions, forbid: list[Clause], fill: Config) -> Config:
    """`values` as a point of the space. What it leaves out comes from `fill`, or is central."""
    for name, value in values.items():
        if name not in space:
            raise InputError(f"no dimension {quoted(name)}. {suggest(name, space)}")
        if not space[name].allows(value):
            raise InputError(f"{name} is never {quoted(value)}. {_advice(space[name])}")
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
