"""A trained model in terms that no booster owns: its raw scores, and its head."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from . import links


@dataclass(frozen=True)
class Head:
    """How raw scores become predictions: `link(steepness * (share * raw + intercept))`.

    A row's margin takes the place of the intercept.
    """

    link: links.Link
    steepness: float = 1
    share: float = 1
    intercept: float | list[float] = 0
    bounds: list[list[float]] | None = None  # The lows and the highs that features are held to.


@dataclass(frozen=True)
class Headed:
    """A model that only predicts. It has no rounds beyond those that it predicts with."""

    raw_scores: Callable[[np.ndarray], np.ndarray]
    head: Head
    contributions: Callable[[np.ndarray], np.ndarray] | None = None  # As `explaining` takes them.

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        head, raw = self.head, self.raw_scores(x)
        if head.share != 1:  # For one row, each step of NumPy's takes as long as many trees.
            raw = head.share * raw
        if margin is not None:
            raw = raw + margin
        elif head.intercept:
            raw = raw + head.intercept
        return links.applied(head.link, raw if head.steepness == 1 else head.steepness * raw)
