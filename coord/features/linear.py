"""A ridge or logistic regression that cannot extrapolate: each input is held to train's range."""

from dataclasses import dataclass

import numpy as np

from coord.storage import Matrix
from coord.storage.matrices import LARGEST

TAIL = 0.002  # Of train's values, this share at each end is cut off.
MOST_INDICATORS = 300
MOST_CELLS = 3_000_000  # A larger table is sampled.
PENALTY = 5.0
ITERATIONS = 40
COMPONENTS = 12


@dataclass(frozen=True)
class Linear:
    numbers: np.ndarray  # Columns.
    scales: np.ndarray  # For each of those: its low end, its high end, its mean and its deviation.
    indicators: np.ndarray  # A column and one of its categories.
    weights: np.ndarray  # A row for each number, each indicator and the intercept.

    def design(self, x: np.ndarray) -> np.ndarray:
        low, high, mean, deviation = self.scales
        numbers = (np.minimum(np.maximum(x.take(self.numbers, 1), low), high) - mean) / deviation
        numbers[numbers != numbers] = 0
        columns, categories = self.indicators.T
        parts = numbers, x.take(columns, 1) == categories, np.ones((len(x), 1))
        return np.concatenate(parts, axis=1)

    def apply(self, x: np.ndarray) -> np.ndarray:
        if len(x) <= (step := 1 + MOST_CELLS // len(self.weights)):
            return np.asarray(self.design(x) @ self.weights)
        parts = (self.design(x[at : at + step]) for at in range(0, len(x), step))
        return np.concatenate([part @ self.weights for part in parts])

    def terms(self, x: np.ndarray) -> np.ndarray:
        """By row, output and column of `x`. The last is the intercept."""
        weights = self.weights.reshape(len(self.weights), -1)
        return self.by_column(self.design(x)[:, :, None] * weights, x.shape[1])

    def by_column(self, parts: np.ndarray, columns: int) -> np.ndarray:
        """From parts by row, input and output."""
        found = np.zeros((len(parts), parts.shape[2], columns + 1))
        for place, column in enumerate([*self.numbers, *self.indicators[:, 0], -1]):
            found[:, :, column] += parts[:, place]
        return found

    def shares(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each output, the columns behind it, with shares that go by their weights."""
        inputs = np.concatenate([self.numbers, self.indicators[:, 0]])
        columns, places = np.unique(inputs, return_inverse=True)
        sizes = np.abs(self.weights.reshape(len(self.weights), -1)[:-1]) + 1e-300
        return [(columns, np.bincount(places, own) / own.sum()) for own in sizes.T]


def unfitted(x: np.ndarray, numbers: list[int], categorical: list[int]) -> Linear:
    scales = {}
    for column in numbers:
        known = x[np.abs(x[:, column]) < LARGEST, column]
        ends = np.quantile(known, [TAIL, 1 - TAIL]) if len(known) else (0, 0)
        if ends[0] < ends[1]:
            known = np.clip(known, *ends)
            scales[column] = *ends, known.mean(), known.std() or 1
    counted = []
    for column in categorical:
        found = np.unique(x[~np.isnan(x[:, column]), column], return_counts=True)
        counted += [(-count, column, int(code)) for code, count in zip(*found, strict=True)]
    common = np.array(sorted(counted)[:MOST_INDICATORS], dtype=np.int64).reshape(-1, 3)
    table = np.array(list(scales.values())).reshape(-1, 4).T
    return Linear(np.array(list(scales), dtype=np.int64), table, common[:, 1:], np.empty(0))


def sample(rows: Matrix) -> Matrix:
    step = 1 + len(rows.y) * (rows.x.shape[1] + 50) // MOST_CELLS
    return rows.take(slice(None, None, step))


def regression(rows: Matrix, categorical: list[int], classes: int) -> Linear:
    """Its scores are a margin: for several classes, a column for each."""
    rows = sample(rows)
    numbers = [column for column in range(rows.x.shape[1]) if column not in categorical]
    model = unfitted(rows.x, numbers, categorical)
    design = model.design(rows.x)
    weight = np.ones(len(design)) if rows.weight is None else rows.weight / rows.weight.mean()
    penalty = np.append(np.full(design.shape[1] - 1, PENALTY), 1e-6)
    gram = (design.T * weight) @ design
    if classes:
        weights = _logistic(design, rows.y, weight, penalty, gram, classes)
    else:
        weights = np.linalg.solve(gram + np.diag(penalty), design.T @ (weight * rows.y))
    return Linear(model.numbers, model.scales, model.indicators, weights)


def _logistic(
    design: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    penalty: np.ndarray,
    gram: np.ndarray,
    classes: int,
) -> np.ndarray:
    """Accelerated descent under Böhning's bound on the Hessian, which needs no step size."""
    is_binary = classes == 2
    truth = y[:, None] if is_binary else y[:, None] == np.arange(classes)
    inverse = np.linalg.inv(gram / (4 if is_binary else 2) + np.diag(penalty))
    shares = np.clip(weight @ truth / weight.sum(), 1e-6, 1 - 1e-6)
    weights = np.zeros((design.shape[1], truth.shape[1]))
    weights[-1] = np.log(shares / (1 - shares) if is_binary else shares)
    ahead = weights
    for iteration in range(ITERATIONS):
        scores = design @ ahead
        odds = np.exp(np.minimum(scores, 30) if is_binary else scores - scores.max(1)[:, None])
        fitted = odds / (1 + odds if is_binary else odds.sum(axis=1, keepdims=True))
        gradient = design.T @ ((fitted - truth) * weight[:, None]) + penalty[:, None] * ahead
        last, weights = weights, ahead - inverse @ gradient
        ahead = weights + iteration / (iteration + 3) * (weights - last)
    return weights[:, 0] if is_binary else weights


def components(rows: Matrix, numbers: list[int]) -> Linear:
    """The first principal components of those columns."""
    x = sample(rows).x
    model = unfitted(x, numbers, [])
    design = model.design(x)[:, :-1]
    vectors = np.linalg.eigh(design.T @ design)[1][:, ::-1][:, :COMPONENTS]
    weights = np.vstack([vectors, np.zeros((1, vectors.shape[1]))])
    return Linear(model.numbers, model.scales, model.indicators, weights)
