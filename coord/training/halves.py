"""Predictions that early stopping has not flattered.

The best round is chosen on the held-out rows, so their loss at that round is too low. Here each
half of them gets the predictions of the round that was best for the other half.
"""

import math
from collections.abc import Sequence

import numpy as np

from coord.metrics import scoring
from coord.schema import TrainingPlan
from coord.storage import Matrix
from coord.training.evaluation import Evaluation


def split(rows: Matrix) -> list[np.ndarray]:
    """Every second row or cluster by its label, or every second query. None if there is one."""
    if rows.group is not None:
        places = np.unique(rows.group, return_inverse=True)[1]
    else:
        unit = rows.units
        labels = np.bincount(unit, rows.y) / np.bincount(unit)
        places = np.argsort(np.argsort(labels, kind="stable"))[unit]
    return [np.flatnonzero(places % 2 == half) for half in (0, 1) if places.any()]


def scores(
    plan: TrainingPlan, rows: Matrix, predictions: np.ndarray, code: Sequence[str]
) -> list[float]:
    """One for each half, or none."""
    score = scoring.pooled(plan, code)
    found = [score(rows.labels().take(half), predictions[half]) for half in split(rows)]
    return found if all(map(math.isfinite, found)) else []


class CrossFitted(Evaluation):
    def __init__(self, plan: TrainingPlan, valid: dict[str, Matrix], code: Sequence[str]) -> None:
        super().__init__(plan, valid, code)
        rows = valid[self._first]
        self._halves, self._score = split(rows), scoring.pooled(self.guide, code)
        self._rows = [rows.labels().take(half) for half in self._halves]
        self._best = [math.inf, math.inf]
        self._chosen: dict[int, np.ndarray] = {}

    def loss(self, rounds: int, predictions: np.ndarray) -> float:
        parts = [predictions[half] for half in self._halves]
        for own, rows in enumerate(self._rows):
            if (loss := self.guide.loss(self._score(rows, parts[own]))) < self._best[own]:
                self._best[own], self._chosen[1 - own] = loss, parts[1 - own]
        return super().loss(rounds, predictions)

    def unbiased(self) -> np.ndarray:
        found = self.best_predictions.copy()
        for own, predictions in self._chosen.items():
            found[self._halves[own]] = predictions
        return found
