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
    if dimension.values:
        return dimension.values
    assert dimension.low is not None and dimension.high is not None
    low, high, size = dimension.low, dimension.high, dimension.size
    if size and (size <= count if count else dimension.step or size <= MOST_WHOLE):
        return _Steps(dimension, size)
    count = count or POINTS
    shares = [index / (count - 1) for index in range(count)]
    spread = (low * (high / low) ** s if dimension.log else low + s * (high - low) for s in shares)
    return list(dict.fromkeys(dimension.nearest(float(f"{value:.12g}")) for value in spread))


class _Steps(Sequence[Any]):
    def __init__(self, dimension: Dimension, size: int) -> None:
        self._dimension, self._size = dimension, size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        if index >= self._size:
            raise IndexError(index)
        return self._dimension.at_step(index)


def most_configs(space: Dimensions, count: int | None) -> int:
    """Conditions and forbidden combinations make it fewer."""
    return math.prod(len(points(dimension, count)) for dimension in space.values())


def configs(space: Dimensions, forbid: list[Clause], count: int | None) -> Iterator[Config]:
    order = parents_first(space)
    values = [points(space[name], count) for name in order]
    # For each depth, the configuration so far and the values that are left to try.
    stack: list[tuple[int, Iterator[Config]]] = [(0, iter([{}]))]

    def extended(config: Config, depth: int) -> Iterator[Config]:
        return ({**config, order[depth]: value} for value in values[depth])

    while stack:
        depth, options = stack[-1]
        if (config := next(options, None)) is None:
            stack.pop()
        elif not clauses.any_holds(forbid, config):
            while depth < len(order) and not space[order[depth]].is_active(config):
                depth += 1
            if depth == len(order):
                yield config
            else:
                stack.append((depth + 1, extended(config, depth)))
