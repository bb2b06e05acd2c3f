"""A trained model in terms that no booster owns."""

from dataclasses import dataclass, field

from coord.portable.links import Link


@dataclass(frozen=True)
class Head:
    """How raw scores become predictions: `link(steepness * (share * raw + intercept))`.

    A row's margin takes the place of the intercept.
    """

    link: Link
    steepness: float = 1
    share: float = 1
    intercept: float | list[float] = 0
    bounds: list[list[float]] | None = None  # The lows and the highs that features are held to.


@dataclass(frozen=True)
class Split:
    """A node of a tree. Each child is the place of another split, or `~place` of a leaf."""

    feature: int
    test: float | list[int]  # A row passes if it is at most this, or among these categories.
    passed: int
    failed: int
    missing_passes: bool


@dataclass(frozen=True)
class Tree:
    output: int  # The class that it scores.
    leaves: list[float]
    splits: list[Split] = field(default_factory=list)  # The root first.
