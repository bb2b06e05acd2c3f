"""Every model is a weighted list of members, with one link and one calibration."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from . import averaging
from .features.expansion import Expansion

FEW_ROWS = 8  # For fewer, the time goes by the number of NumPy's calls.
# Rows are predicted in pieces of about so many cells, which fit the processor's cache.
PIECE_CELLS, FEWEST_PIECE_ROWS, MOST_PIECE_ROWS = 200_000, 256, 8192


class Predicts(Protocol):
    """A booster's trained model. `rounds` uses only that many of its first rounds."""

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray: ...


Fitted = TypeVar("Fitted", bound=Predicts)


@dataclass(frozen=True)
class Member(Generic[Fitted]):
    """One booster's model, with its weight and the features that were generated for it."""

    booster: Any  # Its name.
    weight: float
    fitted: Fitted
    rounds: int | None = None  # Those that predict, if `fitted` has more.
    expansion: Expansion | None = None

    def predict(self, x: np.ndarray, margin: np.ndarray | None = None) -> np.ndarray:
        if self.expansion:
            x, margin = self.expansion.apply(x, margin)
        return self.fitted.predict(x, self.rounds, margin)


@dataclass(frozen=True)
class Ensemble(Generic[Fitted]):
    """Members whose weights add up to 1. They are averaged on the scale that `link` gives.

    The calibration then puts that mean `scale` times as far from `centre`.
    """

    members: Sequence[Member[Fitted]]
    link: averaging.Link = "identity"
    scale: float = 1
    centre: Sequence[float] = (0,)
    threads: int = 1  # That share the pieces.

    def predict(self, x: np.ndarray, margin: np.ndarray | None = None) -> np.ndarray:
        """Return a number for each encoded row, or for several classes a column for each.

        For two classes, the number is the probability of the second.
        """
        rows = x.shape[0]
        size = min(MOST_PIECE_ROWS, PIECE_CELLS // x.shape[1], math.ceil(rows / self.threads))
        size = max(FEWEST_PIECE_ROWS, size)
        if rows <= size or not isinstance(x, np.ndarray):
            return self._predict_piece(x, margin)

        def predict_from(start: int) -> np.ndarray:
            piece = slice(start, start + size)
            return self._predict_piece(x[piece], None if margin is None else margin[piece])

        with ThreadPoolExecutor(self.threads) as pool:
            return np.concatenate(list(pool.map(predict_from, range(0, rows, size))))

    def _predict_piece(self, x: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
        mean = self._mean_margins(x, margin)
        calibrated = averaging.calibrated(mean, self.scale, self.centre)
        return averaging.to_predictions(self.link, calibrated)

    def _mean_margins(self, x: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
        if x.shape[0] < FEW_ROWS and len(self.members) > 1:
            predictions = np.array([member.predict(x, margin) for member in self.members])
            margins = averaging.to_margins(self.link, predictions)
            weights = [member.weight for member in self.members]
            return np.asarray((margins.T @ weights).T)
        # One member at a time, so that memory does not grow with their number.
        weighted = (self._weighted_margins(member, x, margin) for member in self.members)
        return np.asarray(sum(weighted, start=next(weighted)))

    def _weighted_margins(
        self, member: Member[Fitted], x: np.ndarray, margin: np.ndarray | None
    ) -> np.ndarray:
        margins = averaging.to_margins(self.link, member.predict(x, margin))
        return margins if member.weight == 1 else member.weight * margins
