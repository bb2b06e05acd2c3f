"""A linear model that cannot extrapolate: each input is held to train's range."""

from dataclasses import dataclass
from typing import Any

import numpy as np

MOST_CELLS = 3_000_000  # Of a design matrix that is in memory at once.
_LEAST_SIZE = 1e-300  # Columns whose weights are all 0 then share equally.


@dataclass(frozen=True)
class Sources:
    """The table's columns that one generated feature is made from, and each one's share in it."""

    columns: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True)
class Linear:
    numbers: np.ndarray  # Columns.
    scales: np.ndarray  # For each of those: its low end, its high end, its mean and its deviation.
    indicators: np.ndarray  # A column and one of its categories.
    weights: np.ndarray  # A row for each number, each indicator and the intercept.

    @property
    def outputs(self) -> int:
        return int(self.weights[0].size)

    def design(self, x: np.ndarray) -> np.ndarray:
        """Return the standardised numbers, the indicators and a column of ones. A gap is 0."""
        low, high, mean, deviation = self.scales
        bounded = np.minimum(np.maximum(x.take(self.numbers, 1), low), high)
        numbers = (bounded - mean) / deviation
        numbers[np.isnan(numbers)] = 0
        columns, categories = self.indicators.T
        indicators = x.take(columns, 1) == categories
        return np.concatenate([numbers, indicators, np.ones((len(x), 1))], axis=1)

    def sparse_design(self, x: Any) -> Any:
        """Return the standardised numbers of a CSR matrix, for a model whose means are 0."""
        design = x[:, self.numbers].astype(np.float64)
        low, high, _, deviation = self.scales[:, design.indices]
        design.data = np.nan_to_num(np.clip(design.data, low, high)) / deviation
        return design

    def apply(self, x: np.ndarray) -> np.ndarray:
        if not isinstance(x, np.ndarray):
            return np.asarray(self.sparse_design(x) @ self.weights[:-1] + self.weights[-1])
        rows_at_once = 1 + MOST_CELLS // len(self.weights)
        if len(x) <= rows_at_once:
            return np.asarray(self.design(x) @ self.weights)
        blocks = (x[start : start + rows_at_once] for start in range(0, len(x), rows_at_once))
        return np.concatenate([self.design(block) @ self.weights for block in blocks])

    def terms(self, x: np.ndarray) -> np.ndarray:
        """Return what each column adds, by row, output and column. The intercept is last."""
        weights = self.weights.reshape(len(self.weights), -1)
        return self.by_column(self.design(x)[:, :, None] * weights, x.shape[1])

    def by_column(self, terms: np.ndarray, width: int) -> np.ndarray:
        """Add up terms that are by row, input and output, into the shape that `terms` gives."""
        rows, _, outputs = terms.shape
        totals = np.zeros((rows, outputs, width + 1))
        intercept = width
        for place, column in enumerate([*self.numbers, *self.indicators[:, 0], intercept]):
            totals[:, :, column] += terms[:, place]
        return totals

    def sources(self) -> list[Sources]:
        """Return the columns behind each output, with shares that go by their weights."""
        inputs = np.concatenate([self.numbers, self.indicators[:, 0]])
        columns, places = np.unique(inputs, return_inverse=True)
        slopes = self.weights.reshape(len(self.weights), -1)[:-1]
        sizes_by_output = np.abs(slopes.T) + _LEAST_SIZE
        return [
            Sources(columns, np.bincount(places, sizes) / sizes.sum()) for sizes in sizes_by_output
        ]
