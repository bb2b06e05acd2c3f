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
    # It gets a function that gives the model, since fetching that from several actors takes time.
    on_evaluation: Callable[[Callable[[], Fitted]], None]
    is_interrupted: Callable[[], bool] = lambda: False
    due: int = 0  # The round of the next evaluation.
    own_seconds: float = 0  # Spent outside the booster.

    def run(self, fit: Fit) -> Fitted:
        """Train until the budget is spent, early stopping ends the fit, or it is interrupted."""
        stopping = self.stopping
        while fit.step():
            stopping.rounds += 1
            is_interrupted = self.is_interrupted()
            if stopping.rounds >= self.due or not stopping.rounds_left or is_interrupted:
                self._evaluate(fit, is_last=False)
            if is_interrupted or not stopping.rounds_left:
                return fit.fitted
        self._evaluate(fit, is_last=True)  # It can learn no more.
        return fit.fitted

    def _evaluate(self, fit: Fit, is_last: bool) -> None:
        predictions = fit.predict()[0]
        began = time.perf_counter()
        rounds = self.stopping.rounds
        is_best = self.stopping.observe(self.evaluation.loss(rounds, predictions))
        if is_best:
            self.evaluation.best_predictions = predictions.astype(np.float64)
        if is_last:
            self.stopping.converged = True
        self.due = rounds + self.interval(rounds)
        self.on_evaluation(lambda: fit.fitted)
        self.own_seconds += time.perf_counter() - began
