"""The difference between two models' scores on the same rows, with its interval."""

from dataclasses import dataclass

import numpy as np

from coord.blending import expectation
from coord.storage import Matrix

FEWEST_ROWS = 20  # On fewer, no models are compared.


@dataclass(frozen=True)
class Predictions:
    """A model's predictions for some rows, and the metric with that model's own threshold."""

    values: np.ndarray
    score: expectation.Score


@dataclass(frozen=True)
class Difference:
    first: float
    second: float
    reach: float  # From `value` to each end of its 90% interval.

    @property
    def value(self) -> float:
        """The second score less the first."""
        return self.second - self.first

    @property
    def interval(self) -> tuple[float, float]:
        return self.value - self.reach, self.value + self.reach

    @property
    def is_sure(self) -> bool:
        """Whether the interval leaves out 0. With a reach of 0, it could not be estimated."""
        return 0 < self.reach < abs(self.value)


def paired(rows: Matrix, first: Predictions, second: Predictions) -> Difference:
    """Score both on the rows. Each batch is scored by both, so its own difficulty cancels."""

    def on_batch(batch: np.ndarray | slice) -> float:
        labels = rows.take(batch)
        return second.score(labels, second.values[batch]) - first.score(labels, first.values[batch])

    return Difference(
        first=first.score(rows, first.values),
        second=second.score(rows, second.values),
        reach=expectation.WIDTH * expectation.error(rows, on_batch),
    )
