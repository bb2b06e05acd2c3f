"""Find the numbers that a booster's 32-bit floats and fixed thresholds would lose."""

import numpy as np

from coord import boosters
from coord.portable.values import LARGEST
from coord.schema import Spec, Task
from coord.schema.plan import Units
from coord.storage import Matrix

FAR = 2**10  # Standard deviations from zero. 32 bits then keep 13 for the label's variation.
# Labels of a size between these are left as they are.
LEAST_USUAL = 2**-6
MOST_USUAL = 2**20
SAMPLE_ROWS = 20_000
LEVELS = 1024  # As many as a booster has bins, at most.
MOST_MERGED = 0.01
ROUNDING_ERROR = 2**-50  # Relative to a float64.


def has_32_bits(spec: Spec) -> bool:
    """Say whether one of the study's boosters keeps a feature in 32 bits."""
    return any(boosters.kind(name).feature_bits == 32 for name in spec.model)


def units(train: Matrix, task: Task, has_origins: bool) -> Units | None:
    """Return the units to train in, or None if the boosters can take the rows as they are."""
    weight = 1 if train.weight is None else float(f"{train.weight.mean():.9g}")
    chosen = Units(weight=weight, has_origins=has_origins)
    if task == "regression":
        chosen = _with_label_units(chosen, train)
    return None if chosen == Units() else chosen


def origins(x: np.ndarray, columns: list[int]) -> dict[int, float]:
    """Return, for each of those columns whose values 32 bits would merge, a value among them."""
    sample = x[:: max(1, len(x) // SAMPLE_ROWS)]
    by_column = {}
    for column in columns:
        cells = sample[:, column]
        values = np.unique(cells[np.abs(cells) < LARGEST])
        values = values[:: max(1, len(values) // LEVELS)]
        merged = _count_merged(values)
        if merged <= MOST_MERGED * len(values):
            continue
        origin = float(values[len(values) // 2])
        helps = _count_merged(values - origin) <= merged / 2
        # Values that differ only by a rounding error may stay merged.
        if helps and np.ptp(values) > abs(origin) * ROUNDING_ERROR:
            by_column[column] = origin
    return by_column


def _with_label_units(units: Units, train: Matrix) -> Units:
    to_learn = train.y if train.margin is None else train.y - train.margin
    spread = to_learn.std()
    if not spread:
        return units
    median = float(np.quantile(train.y, 0.5, method="nearest"))
    centre = median if abs(median) > FAR * spread else 0.0
    size = np.abs(train.y).mean()
    return units.model_copy(update={"centre": centre, "spread": _unit(spread), "size": _unit(size)})


def _unit(size: float) -> float:
    """Return a power of two near an unusual size. Dividing by one loses nothing."""
    if not size or LEAST_USUAL <= size <= MOST_USUAL:
        return 1.0
    return float(2 ** np.round(np.log2(size)))


def _count_merged(values: np.ndarray) -> int:
    """Count the sorted values that equal the next one in 32 bits."""
    return int(np.count_nonzero(np.diff(values.astype(np.float32)) == 0))
