"""A blend as it is shipped."""

from dataclasses import dataclass

import numpy as np

from coord.blending import margins
from coord.boosters import Fitted
from coord.features.expansion import Expansion
from coord.schema import BoosterName, Task
from coord.schema.events import Calibration

FEW_ROWS = 8  # For so few, the time goes by the number of calls.


@dataclass(frozen=True)
class Piece:
    """One fold's model of one member."""

    weight: float
    fitted: Fitted
    expansion: Expansion | None

    def predict(self, x: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
        x, margin = self.expansion.apply(x, margin) if self.expansion else (x, margin)
        return self.fitted.predict_in_bulk(x, None, margin)

    def gains(self, features: int) -> np.ndarray:
        """As shares. A generated feature's goes in equal parts to the columns behind it."""
        gains = self.fitted.gains()
        gains = gains / (gains.sum() or 1)
        if not self.expansion:
            return gains
        found = np.zeros(features)
        for gain, columns in zip(gains, self.expansion.sources(), strict=True):
            found[columns] += gain / max(1, len(columns))
        return found


@dataclass(frozen=True)
class Component:
    """One booster's model within any of coord's, with no rounds beyond those that predict."""

    booster: BoosterName
    weight: float
    fitted: Fitted
    expansion: Expansion | None = None


@dataclass(frozen=True)
class Predictor:
    task: Task
    features: int
    pieces: list[Piece]
    calibration: Calibration

    def predict(self, x: np.ndarray, margin: np.ndarray | None = None) -> np.ndarray:
        if len(x) < FEW_ROWS:
            together = margins.of(
                self.task, np.array([one.predict(x, margin) for one in self.pieces])
            )
            mean = (together.T @ [one.weight for one in self.pieces]).T
        else:
            each = (p.weight * margins.of(self.task, p.predict(x, margin)) for p in self.pieces)
            mean = np.asarray(sum(each))
        return margins.predictions(self.task, mean, self.calibration)

    def gains(self) -> np.ndarray:
        return np.asarray(sum(one.weight * one.gains(self.features) for one in self.pieces))
