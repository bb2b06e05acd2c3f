"""Train round by round, and evaluate now and then."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from coord.boosters import Fit, Fitted
from coord.training.evaluation import Evaluation
from coord.training.stopping import EarlyStopping


@dataclass
class Loop:
    evaluation: Evaluation
    stopping: EarlyStopping
    interval: Callable[[int], int]  # From the rounds at one evaluation, how many until the next.
    on_evaluation: Callable[[Callable[[], Fitted]], None]
    is_interrupted: Callable[[], bool] = lambda: False
    due: int = 0  # The round of the next evaluation.
    own_seconds: float = 0  # Spent outside the booster.

    def run(self, fit: Fit) -> Fitted:
        def predict() -> np.ndarray:
            return fit.predict()[0]

        while fit.step():
            if self.after_round(predict, lambda: fit.fitted) or not self.stopping.rounds_left:
                return fit.fitted
        self._evaluate(predict(), lambda: fit.fitted, is_last=True)  # It can learn no more.
        return fit.fitted

    def after_round(self, predict: Callable[[], np.ndarray], fitted: Callable[[], Fitted]) -> bool:
        """`predict` is for the first validation set. True if training should stop early."""
        self.stopping.rounds += 1
        is_interrupted = self.is_interrupted()
        if self.stopping.rounds >= self.due or not self.stopping.rounds_left or is_interrupted:
            self._evaluate(predict(), fitted, is_last=False)
        return self.stopping.converged or is_interrupted

    def _evaluate(self, predicted: np.ndarray, fitted: Callable[[], Fitted], is_last: bool) -> None:
        began, rounds = time.perf_counter(), self.stopping.rounds
        if self.stopping.observe(self.evaluation.loss(rounds, predicted)):
            self.evaluation.best_predictions = predicted.astype(np.float64)
        self.stopping.converged |= is_last
        self.due = rounds + self.interval(rounds)
        self.on_evaluation(fitted)
        self.own_seconds += time.perf_counter() - began
