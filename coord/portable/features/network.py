"""A small neural network for boosting to start from. Its inputs are held to train's range."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .linear import Linear

ROWS_AT_ONCE = 1000


class _Layers(NamedTuple):
    """What each layer gives, before it is rectified."""

    first: np.ndarray
    second: np.ndarray
    output: np.ndarray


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
        if len(x) <= ROWS_AT_ONCE:
            return self._layers(self.first.design(x)).output
        starts = range(0, len(x), ROWS_AT_ONCE)
        return np.concatenate([self.apply(x[start : start + ROWS_AT_ONCE]) for start in starts])

    def terms(self, x: np.ndarray) -> np.ndarray:
        """Return what `Linear.terms` does, by DeepLIFT's rescale rule (Shrikumar et al., 2017).

        Between the typical input and a row's, each unit is taken for a straight line.
        """
        design = self.first.design(x)
        layers = self._layers(design)
        typical_layers = self._layers(self.typical[None])
        first_slopes = _slopes(layers.first, typical_layers.first)
        second_slopes = _slopes(layers.second, typical_layers.second)

        # How much the output moves with each unit, from the last layer back to the inputs.
        output_weights = self.output.reshape(len(self.output), -1)[:-1]
        by_second = second_slopes * output_weights
        by_first = first_slopes * (self.hidden[:-1] @ by_second)
        by_input = self.weights @ by_first

        terms = (design - self.typical)[:, :, None] * by_input
        terms[:, -1] = typical_layers.output
        return self.first.by_column(terms, x.shape[1])

    def _layers(self, design: np.ndarray) -> _Layers:
        first = design @ self.weights
        second = np.maximum(first, 0) @ self.hidden[:-1] + self.hidden[-1]
        output = np.maximum(second, 0) @ self.output[:-1] + self.output[-1]
        return _Layers(first, second, output)


def _slopes(values: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Return each rectified unit's slope, between its typical value and a row's."""
    rise = np.maximum(values, 0) - np.maximum(typical, 0)
    run = values - typical
    slopes = np.divide(rise, run, out=np.zeros_like(run), where=run != 0)
    return np.asarray(slopes)[:, :, None]
