"""Predictions that early stopping has not flattered.

The best round is chosen on the held-out rows, so their loss at that round is too low. Here each
half of them gets the predictions of the round that was best for the other half.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coord.metrics import scoring
from coord.schema import TrainingPlan
from coord.storage import Matrix
from coord.training.evaluation import Evaluation


def split(rows: Matrix) -> list[np.ndarray]:
    """Return the places of two halves of the rows, or no halves if the rows cannot be parted.

    They take turns at the queries, or else at the rows or clusters in the order of their labels.
    """
    if rows.group is not None:
        _, turns = np.unique(rows.group, return_inverse=True)
    else:
        units = rows.units
        mean_labels = np.bincount(units, rows.y) / np.bincount(units)
        ranks = np.argsort(np.argsort(mean_labels, kind="stable"))
        turns = ranks[units]
    if not turns.any():
        return []
    return [np.flatnonzero(turns % 2 == 0), np.flatnonzero(turns % 2 == 1)]


def scores(
    plan: TrainingPlan, rows: Matrix, predictions: np.ndarray, code: Sequence[str]
) -> list[float]:
    """Return the metric on each half, or nothing unless both have a finite one."""
    score = scoring.pooled(plan, code)
    values = [score(rows.labels().take(half), predictions[half]) for half in split(rows)]
    return values if all(map(math.isfinite, values)) else []


@dataclass
class _Half:
    places: np.ndarray
    labels: Matrix
    other_places: np.ndarray
    best_loss: float = math.inf
    other_predictions: np.ndarray | None = None  # At the round that was best for this half.


class CrossFitted(Evaluation):
    """An evaluation that also keeps, for each half, the round that the other half would choose."""

    def __init__(self, plan: TrainingPlan, valid: dict[str, Matrix], code: Sequence[str]) -> None:
        super().__init__(plan, valid, code)
        self._score = scoring.pooled(self.guide, code)
        rows = valid[self._first]
        halves = split(rows)
        self._halves = [
            _Half(places, rows.labels().take(places), other_places)
            for places, other_places in zip(halves, reversed(halves), strict=True)
        ]

    def loss(self, rounds: int, predictions: np.ndarray) -> float:
        for half in self._halves:
            loss = self.guide.loss(self._score(half.labels, predictions[half.places]))
            if loss < half.best_loss:
                half.best_loss = loss
                half.other_predictions = predictions[half.other_places]
        return super().loss(rounds, predictions)

    def unbiased(self) -> np.ndarray:
        """Return each row's prediction at a round that it had no part in choosing."""
        predictions = self.best_predictions.copy()
        for half in self._halves:
            if half.other_predictions is not None:
                predictions[half.other_places] = half.other_predictions
        return predictions
