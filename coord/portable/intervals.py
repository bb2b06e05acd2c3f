"""Conformal intervals, scaled by small models of how far off each row's prediction will be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .ensemble import Predicts

ROUNDING = 1e-9


@dataclass(frozen=True)
class Intervals:
    scores: list[float]  # Rising: held-out errors, each over its row's difficulty.
    models: Sequence[Predicts]  # Of the error, from `columns` and the prediction.
    columns: list[int]
    power: float  # A row's difficulty is its expected error to this power.
    floor: float | None  # 0, for a label that is never negative.

    def around(self, x: np.ndarray, predictions: np.ndarray, level: float) -> list[np.ndarray]:
        """Return the lower and the upper ends of intervals that hold that share of true values."""
        score = self.score_at(level)
        if not len(predictions):
            return [predictions, predictions]
        reach = score * self._difficulty(x, predictions)
        lower = predictions - reach
        upper = predictions + reach
        if self.floor is not None:
            lower = np.maximum(lower, np.minimum(predictions, self.floor))
            upper = np.maximum(upper, self.floor)
        return [lower, upper]

    def score_at(self, level: float) -> float:
        """Return the score that holds that share of the rows. ValueError if none is known to."""
        if not 0 < level < 1:
            raise ValueError(f"interval: {level} is not between 0 and 1. Write 0.9 for 90%.")
        count = len(self.scores)
        rank = math.ceil((count + 1) * level - ROUNDING)
        if rank > count:
            most = math.floor(1000 * count / (count + 1)) / 1000
            raise ValueError(f"interval: too few rows were held out for {level}. Ask for {most}.")
        return self.scores[max(0, rank - 1)]

    def _difficulty(self, x: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        if not self.models:
            return np.ones(len(predictions))
        # With no columns, `x` is not read at all, and so may be of any form.
        features = [x[:, self.columns]] if self.columns else []
        inputs = np.column_stack([*features, predictions])
        log_errors = [np.log(model.predict(inputs)) for model in self.models]
        return np.asarray(np.exp(self.power * np.mean(log_errors, axis=0)))
