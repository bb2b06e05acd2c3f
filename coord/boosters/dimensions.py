"""How a kind of member describes its built-in spaces and starting configurations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from coord.boosters.shapes import Shape
from coord.schema import Config, Dimension, Dimensions

RATE = "learning_rate"  # Every booster's name for it. `auto` sets it to suit the study's time.
ONE_HOT = 100_000  # With this many, every split on a category sets one value against the rest.


def number(low: float, high: float, log: bool = True, **when: list[Any]) -> Dimension:
    """Return a range, which is of whole numbers if `low` is an int."""
    if isinstance(low, int):
        return Dimension(type="int", low=low, high=high, log=log, when=when)
    return Dimension(type="float", low=low, high=high, log=log, when=when)


def choice(*values: Any) -> Dimension:
    return Dimension(type="choice", values=list(values))


def _only_the_middle(rows: int) -> list[Config]:
    return [{}]


def _no_least_values(rows: int) -> dict[str, float]:
    return {}


@dataclass(frozen=True)
class Spaces:
    """What is searched in a study that has no space of its own.

    Each function that makes a space takes the parameters that the study has fixed.
    """

    plain: Callable[[Config], Dimensions]  # For the algorithms whose rungs are rounds.
    middle: Config  # What a starting configuration has where it names no value.
    plain_portfolio: Sequence[Config] = ()  # The first configurations to try in the plain space.

    scaled: Callable[[Shape, Config], Dimensions] | None = None  # For `auto`, if not the plain one.
    portfolio: Callable[[int], list[Config]] = _only_the_middle  # `auto`'s, for so many rows.
    one_cpu_only: tuple[str, ...] = ()  # They keep their first value on a GPU or on several actors.

    # For a trial that is promoted to more rows: the power of the rows with which a dimension's
    # best value grows, and the least values that those dimensions have for so many rows.
    growth: Mapping[str, float] = field(default_factory=dict)
    least: Callable[[int], dict[str, float]] = _no_least_values

    def for_table(self, shape: Shape, fixed: Config) -> Dimensions:
        """Return `auto`'s space for a table of that shape."""
        return self.scaled(shape, fixed) if self.scaled else dict(self.plain(fixed))
