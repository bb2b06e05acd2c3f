"""When a fit stops: at its budget, when it stops improving, or when it is pruned."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field

from coord.boosters import RATE
from coord.schema import Config

# A fit is pruned if, at its recent pace, this many times its rounds would not reach the threshold.
PRUNING_HORIZON = 2
# A long fit gains slowly, so chance can hide its gain for longer. A fold's patience is at least
# this share of its best round, at a learning rate so low that the study cannot be short of time.
PATIENCE_SHARE, PATIENT_RATE = 0.4, 0.055
# A fit that has learnt its rows by heart can gain a trace in every round for ever. So within such
# a patience, it must gain this share of its loss, or of all that it has gained if that is less.
LEAST_GAIN = 0.0001


def fold_patience_share(params: Config) -> float:
    return PATIENCE_SHARE if float(params.get(RATE) or 1) <= PATIENT_RATE else 0


@dataclass
class EarlyStopping:
    budget: int
    patience: int | None  # None for a model that cannot be cut back, whose last round is its best.
    pruning_threshold: float | None = None
    patience_share: float = 0  # Of the best round, that the patience grows to.
    rounds: int = 0
    best_round: int = 0
    best_loss: float = math.inf
    converged: bool = False
    _curve: list[tuple[int, float]] = field(default_factory=list)  # The best loss so far.

    @property
    def rounds_left(self) -> int:
        return 0 if self.converged else self.budget - self.rounds

    def observe(self, loss: float) -> bool:
        """Take the loss after `rounds`, and return whether this is now the best round."""
        must_keep_last = self.patience is None and math.isfinite(loss)
        is_best = must_keep_last or loss < self.best_loss
        if is_best:
            self.best_loss = loss
            self.best_round = self.rounds
        if self.patience:
            patience = max(self.patience, self.patience_share * self.best_round)
            is_flat = self.rounds - self.best_round >= patience
            self._curve.append((self.rounds, self.best_loss))
            self.converged = (
                is_flat or self._is_creeping(patience) or self._is_pruned(self.patience)
            )
        return is_best

    def _is_creeping(self, patience: float) -> bool:
        """Return whether the rounds of a patience that grows have gained next to nothing."""
        earlier = self._point_at(self.rounds - patience)
        if not self.patience_share or not earlier:
            return False
        (_, first_loss), (_, earlier_loss) = self._curve[0], earlier
        least = LEAST_GAIN * min(abs(self.best_loss), first_loss - self.best_loss)
        return earlier_loss - self.best_loss < least

    def _is_pruned(self, patience: int) -> bool:
        """Return whether the fit would miss the threshold even if it kept its recent pace.

        Gains shrink as training goes on, so that straight line flatters the fit.
        """
        if self.pruning_threshold is None or not self.rounds_left:
            return False
        earlier = self._point_at(self.rounds - max(patience // 2, self.rounds // 4))
        if not earlier:
            return False
        earlier_round, earlier_loss = earlier
        pace = (earlier_loss - self.best_loss) / (self.rounds - earlier_round)
        horizon = min(self.rounds_left, PRUNING_HORIZON * self.rounds)
        return self.best_loss - pace * horizon > self.pruning_threshold

    def _point_at(self, rounds: float) -> tuple[int, float] | None:
        """Return the curve's last point within so many rounds, if it has one."""
        points = bisect_right(self._curve, (rounds, math.inf))
        return self._curve[points - 1] if points else None
