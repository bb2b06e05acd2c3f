"""When a fit stops: at its budget, when it stops improving, or when it is pruned."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

# A fit is pruned if, at its recent pace, this many times its rounds would not reach the threshold.
PRUNING_HORIZON = 2


@dataclass
class EarlyStopping:
    budget: int
    patience: int | None  # None for a model that cannot be cut back, whose last round is its best.
    pruning_threshold: float | None = None
    rounds: int = 0
    best_round: int = 0
    best_loss: float = math.inf
    converged: bool = False
    _curve: list[tuple[int, float]] = field(default_factory=list)  # The best loss so far.

    @property
    def rounds_left(self) -> int:
        return 0 if self.converged else self.budget - self.rounds

    def observe(self, loss: float) -> bool:
        """Take the loss after `rounds`. True if this is now the best round."""
        if is_best := loss < self.best_loss or (self.patience is None and math.isfinite(loss)):
            self.best_loss, self.best_round = loss, self.rounds
        if self.patience:
            is_flat = self.rounds - self.best_round >= self.patience
            self.converged = is_flat or self._is_pruned(self.patience)
        return is_best

    def _is_pruned(self, patience: int) -> bool:
        """Gains shrink as training goes on, so a straight line flatters the fit."""
        if self.pruning_threshold is None or not self.rounds_left:
            return False
        self._curve.append((self.rounds, self.best_loss))
        since = self.rounds - max(patience // 2, self.rounds // 4)
        if not (index := bisect_left(self._curve, (since + 1,))):
            return False
        then, was = self._curve[index - 1]
        pace = (was - self.best_loss) / (self.rounds - then)
        horizon = min(self.rounds_left, PRUNING_HORIZON * self.rounds)
        return self.best_loss - pace * horizon > self.pruning_threshold
