"""The traits of a table that decide which parameters are worth searching."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from coord.schema import DataPlan
from coord.storage import Matrix

SAMPLE_ROWS = 5000
DEFAULT_BINS = 256
MOST_CELLS_TO_COPY = 5_000_000  # Each way to bin the data is another copy of it in every slot.
FAR = 10  # Standard deviations from the mean, for an outlier.
SURELY_NEAR = 0.6 * FAR  # By a sample's mean and spread, which may be off.
FEW_VALUES = 10  # A column with no more has no outliers.


@dataclass(frozen=True)
class Shape:
    rows: int
    features: int
    has_classes: bool
    most_categories: int = 0  # In one column.
    is_fine: bool = False  # A column has more values than the boosters have bins by default.
    has_outliers: bool = False
    allows_linear_leaves: bool = True  # As far as its values and the study go.

    @classmethod
    def of(cls, data: DataPlan, train: Matrix) -> Self:
        """Return the shape of a table, from a sample of its training rows."""
        has_classes = bool(data.classes)
        if data.stored_values:  # A sparse table is binned one way only, and has no categories.
            return cls(data.rows, data.features, has_classes)
        sample = train.x[:: max(1, len(train.y) // SAMPLE_ROWS)]
        distinct = _distinct_counts(sample)
        numbers = set(range(data.features)) - set(data.categorical)
        doubtful = [
            column
            for column in _far_reaching(train, sample)
            if column in numbers and distinct[column] > FEW_VALUES
        ]
        return cls(
            data.rows,
            data.features,
            has_classes,
            most_categories=max((distinct[column] for column in data.categorical), default=0),
            is_fine=any(distinct[column] > DEFAULT_BINS for column in numbers),
            has_outliers=any(_has_outliers(train.x[:, column]) for column in doubtful),
        )

    @property
    def is_cheap_to_copy(self) -> bool:
        return self.rows * self.features <= MOST_CELLS_TO_COPY


def _distinct_counts(x: np.ndarray) -> list[int]:
    """Return the number of values in each column. All missing cells count as one value."""
    ordered = np.sort(x, axis=0)
    is_new = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
    return (1 + is_new.sum(axis=0)).tolist()


def _far_reaching(train: Matrix, sample: np.ndarray) -> list[int]:
    """Return the columns that a sample's mean and spread do not clear of having outliers."""
    low, high = train.ends
    with np.errstate(all="ignore"):
        scale = np.fmax(-low, high)
        scaled = sample / scale
        known = np.count_nonzero(~np.isnan(sample), axis=0)
        mean = np.nansum(scaled, axis=0) / known
        spread = np.sqrt(np.nansum(np.square(scaled - mean), axis=0) / known)
        reach = np.fmax(high / scale - mean, mean - low / scale)
    is_cleared = reach < SURELY_NEAR * spread
    return np.flatnonzero(~is_cleared).tolist()


def _has_outliers(column: np.ndarray) -> bool:
    known = column[~np.isnan(column)]
    if not len(known):
        return False
    if not np.isfinite(known).all():
        return True
    scaled = known / (np.abs(known).max() or 1)  # Or its squares could overflow.
    return bool(np.abs(scaled - scaled.mean()).max() > FAR * scaled.std())
