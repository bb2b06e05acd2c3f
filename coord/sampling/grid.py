"""Every configuration of a space in turn, made as it is asked for."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from coord.schema import Config, Dimension, clauses
from coord.schema.clauses import Clause
from coord.schema.space_rules import Dimensions, parents_first

POINTS = 5  # On a range, unless the study says.
MOST_WHOLE = 20  # An int with at most this many values gets them all.


def points(dimension: Dimension, count: int | None) -> Sequence[Any]:
    """Return a dimension's values on the grid. `count` is the study's number for a range."""
    if dimension.values:
        return dimension.values
    size = dimension.size
    if size and count and size <= count:
        return _Steps(dimension, size)
    if size and not count and (dimension.step or size <= MOST_WHOLE):
        return _Steps(dimension, size)
    return _spread(dimension, count or POINTS)


def _spread(dimension: Dimension, count: int) -> list[Any]:
    """Return up to `count` distinct values, evenly spaced on a range's scale."""
    low, high = dimension.low, dimension.high
    assert low is not None and high is not None
    values = []
    for index in range(count):
        share = index / (count - 1)
        number = low * (high / low) ** share if dimension.log else low + share * (high - low)
        # Twelve digits drop the error of the arithmetic, so that 0.1 is 0.1.
        values.append(dimension.nearest(float(f"{number:.12g}")))
    return list(dict.fromkeys(values))


class _Steps(Sequence[Any]):
    """Every step of a range, of which there may be too many to list."""

    def __init__(self, dimension: Dimension, size: int) -> None:
        self._dimension = dimension
        self._size = size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        if index >= self._size:
            raise IndexError(index)
        return self._dimension.at_step(index)


def most_configs(space: Dimensions, count: int | None) -> int:
    """Return the size of the grid. Conditions and forbidden combinations make it smaller."""
    return math.prod(len(points(dimension, count)) for dimension in space.values())


def configs(space: Dimensions, forbid: list[Clause], count: int | None) -> Iterator[Config]:
    """Yield each allowed configuration. A space may be too deep for recursion."""
    order = parents_first(space)
    values = [points(space[name], count) for name in order]
    # For each depth, the ways that are left to fill in the dimensions above it.
    stack: list[tuple[int, Iterator[Config]]] = [(0, iter([{}]))]

    def extended(config: Config, depth: int) -> Iterator[Config]:
        return ({**config, order[depth]: value} for value in values[depth])

    while stack:
        depth, options = stack[-1]
        config = next(options, None)
        if config is None:
            stack.pop()
            continue
        if clauses.any_holds(forbid, config):
            continue
        while depth < len(order) and not space[order[depth]].is_active(config):
            depth += 1
        if depth == len(order):
            yield config
        else:
            stack.append((depth + 1, extended(config, depth)))
