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
    def __init__(self, plan: TrainingPlan, valid: dict[str, Matrix], code: Sequence[str]) -> None:
        self._plan, self._valid, self._first = plan, valid, next(iter(valid))
        self.guide = guide(plan)
        self.scorers = {name: Scorer(plan, rows, code) for name, rows in valid.items()}
        self.best_predictions = np.empty(0)  # For the first set, like `values`.
        self.values: list[tuple[int, float]] = []

    def loss(self, rounds: int, predictions: np.ndarray) -> float:
        if math.isfinite(value := self.scorers[self._first].value(predictions)):
            self.values.append((rounds, value))
        if self.guide is self._plan:
            return self._plan.loss(value)
        return self.scorers[self._first].value(predictions, self.guide.metric)

    def loss_of(self, value: float, metrics: dict[str, dict[str, float]]) -> float:
        """Return what `loss` gave at a round that had this value and these metrics by set."""
        if self.guide is self._plan:
            return self._plan.loss(value)
        return metrics[self._first].get(self.guide.metric, math.inf)

    def scores(self, fitted: Fitted, rounds: int, is_exact: bool) -> dict[str, dict[str, float]]:
        """Every metric on every set. `is_exact` if `best_predictions` are just the model's."""
        scores = {}
        for name, rows in self._valid.items():
            is_known = name == self._first and is_exact and rows.fold is None
            predictions = self.best_predictions if is_known else folds.predict(fitted, rows, rounds)
            if name == self._first:
                self.best_predictions = predictions
            scores[name] = self.scorers[name].all(predictions)
        return scores

    def curve(self) -> list[tuple[int, float]]:
        """Some of `values`: closer together at the start, where the curve bends."""
        steps = (step / (CURVE_POINTS - 1) for step in range(CURVE_POINTS) if self.values)
        places = sorted({round(len(self.values) ** step) - 1 for step in steps})
        return [(self.values[i][0], float(f"{self.values[i][1]:.6g}")) for i in places]

    def row_seconds(self, fitted: Fitted, rounds: int) -> float:
        rows, began = self._valid[self._first].x[:TIMED_ROWS], time.perf_counter()
        fitted.predict(rows, rounds)
        return (time.perf_counter() - began) / rows.shape[0]
