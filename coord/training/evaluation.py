"""Score a model in training on its validation sets."""

import math
import time
from collections.abc import Sequence

import numpy as np

from coord.boosters import Fitted, folds
from coord.metrics.scoring import Scorer, guide
from coord.schema import TrainingPlan
from coord.storage import Matrix

TIMED_ROWS = 200
CURVE_POINTS = 16


class Evaluation:
    """Follows one fit. The first validation set is the one that decides when it stops."""

    def __init__(self, plan: TrainingPlan, valid: dict[str, Matrix], code: Sequence[str]) -> None:
        self._plan = plan
        self._valid = valid
        self._first = next(iter(valid))
        self.guide = guide(plan)  # The plan whose metric early stopping goes by.
        self.scorers = {name: Scorer(plan, rows, code) for name, rows in valid.items()}
        # For the first set: the best round's predictions, and the metric's value by round.
        self.best_predictions = np.empty(0)
        self.values: list[tuple[int, float]] = []

    def loss(self, rounds: int, predictions: np.ndarray) -> float:
        """Record the metric after that many rounds, and return the loss to stop by."""
        scorer = self.scorers[self._first]
        value = scorer.value(predictions)
        if math.isfinite(value):
            self.values.append((rounds, value))
        if self.guide is self._plan:
            return self._plan.loss(value)
        return scorer.value(predictions, self.guide.metric)

    def loss_of(self, value: float, metrics: dict[str, dict[str, float]]) -> float:
        """Return what `loss` gave at a round that had this value and these metrics by set."""
        if self.guide is self._plan:
            return self._plan.loss(value)
        return metrics[self._first].get(self.guide.metric, math.inf)

    def scores(self, fitted: Fitted, rounds: int, is_exact: bool) -> dict[str, dict[str, float]]:
        """Return every metric on every set.

        Unless `best_predictions` are exactly the saved model's, they are made again from it.
        """
        first_rows = self._valid[self._first]
        if not is_exact or first_rows.fold is not None:
            self.best_predictions = folds.predict(fitted, first_rows, rounds)
        scores = {self._first: self.scorers[self._first].all(self.best_predictions)}
        for name, rows in self._valid.items():
            if name != self._first:
                scores[name] = self.scorers[name].all(folds.predict(fitted, rows, rounds))
        return scores

    def curve(self) -> list[tuple[int, float]]:
        """Return some of `values`. They are closer together at the start, where the curve bends."""
        if not self.values:
            return []
        powers = [point / (CURVE_POINTS - 1) for point in range(CURVE_POINTS)]
        places = {round(len(self.values) ** power) - 1 for power in powers}
        points = [self.values[place] for place in sorted(places)]
        return [(rounds, float(f"{value:.6g}")) for rounds, value in points]

    def row_seconds(self, fitted: Fitted, rounds: int) -> float:
        """Measure the time that the model takes for each row of a small batch."""
        x = self._valid[self._first].x[:TIMED_ROWS]
        began = time.perf_counter()
        fitted.predict(x, rounds)
        return (time.perf_counter() - began) / x.shape[0]
