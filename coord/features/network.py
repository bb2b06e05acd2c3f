"""A small neural network for boosting to start from. Its inputs are held to train's range."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coord.features.linear import Linear

ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class Network:
    """Two layers of rectified units. The last row of each layer's weights is its bias."""

    numbers: np.ndarray  # These four are the first layer, as in `Linear`.
    scales: np.ndarray
    indicators: np.ndarray
    weights: np.ndarray
    hidden: np.ndarray
    output: np.ndarray  # For several classes, it has a column for each.
    typical: np.ndarray  # Train's mean input, which explanations start from.

    @cached_property
    def first(self) -> Linear:
        return Linear(self.numbers, self.scales, self.indicators, self.weights)

    def apply(self, x: np.ndarray) -> np.ndarray:
        starts = range(0, len(x) or 1, ROWS_AT_ONCE)
        designs = (self.first.design(x[at : at + ROWS_AT_ONCE]) for at in starts)
        return np.concatenate([self._layers(design)[-1] for design in designs])

    def terms(self, x: np.ndarray) -> np.ndarray:
        """As `Linear.terms`, by DeepLIFT's rescale rule (Shrikumar et al., 2017).

        Between the typical input and a row's, each unit is taken for a straight line.
        """
        design, bases = self.first.design(x), self._layers(self.typical[None])
        first, second = map(_slopes, self._layers(design)[:2], bases[:2])
        output = self.output.reshape(len(self.output), -1)[:-1]
        weights = self.weights @ (first * (self.hidden[:-1] @ (second * output)))
        parts = (design - self.typical)[:, :, None] * weights
        parts[:, -1] = bases[-1]
        return self.first.by_column(parts, x.shape[1])

    def _layers(self, design: np.ndarray) -> list[np.ndarray]:
        """What each gives, before it is rectified."""
        found = [design @ self.weights]
        for weights in self.hidden, self.output:
            found.append(np.maximum(found[-1], 0) @ weights[:-1] + weights[-1])
        return found


def _slopes(own: np.ndarray, base: np.ndarray) -> np.ndarray:
    rise, run = np.maximum(own, 0) - np.maximum(base, 0), own - base
    return np.asarray(np.divide(rise, run, out=np.zeros_like(run), where=run != 0))[:, :, None]
