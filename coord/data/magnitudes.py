"""Find the numbers that a booster's 32-bit floats and fixed thresholds would lose."""

import numpy as np

from coord import boosters
from coord.schema import Spec, Task
from coord.schema.plan import Units
from coord.storage.matrices import LARGEST, Matrix

FAR = 2**10  # Standard deviations from zero. 32 bits then keep 13 for the label's variation.
USUAL = 2**-6, 2**20  # Labels of such a size are left as they are.
SAMPLE_ROWS, LEVELS = 20_000, 1024  # As many levels as a booster has bins, at most.
MOST_MERGED = 0.01


def has_32_bits(spec: Spec) -> bool:
    """Say whether one of the study's boosters keeps a feature in 32 bits."""
    return any(boosters.info(name).FEATURE_BITS == 32 for name in spec.model)


def units(train: Matrix, task: Task, has_origins: bool) -> Units | None:
    """None if the boosters can take the rows as they are."""
    found = Units(
        weight=1 if train.weight is None else _rounded(train.weight.mean()),
        has_origins=has_origins,
    )
    rest = train.y if train.margin is None or task != "regression" else train.y - train.margin
    if task == "regression" and (spread := rest.std()):
        typical = float(np.quantile(train.y, 0.5, method="nearest"))
        is_far = abs(typical) > FAR * spread
        sizes = {"spread": _unit(spread), "size": _unit(np.abs(train.y).mean())}
        found = found.model_copy(update=sizes | {"centre": typical if is_far else 0.0})
    return None if found == Units() else found


def _rounded(number: float) -> float:
    return float(f"{number:.9g}")


def _unit(size: float) -> float:
    """A power of two, by which dividing loses nothing."""
    return 1.0 if not size or USUAL[0] <= size <= USUAL[1] else float(2 ** np.round(np.log2(size)))


def origins(x: np.ndarray, columns: list[int]) -> dict[int, float]:
    """For each of those columns whose values 32 bits would merge, a value that is among them."""
    found, sample = {}, x[:: max(1, len(x) // SAMPLE_ROWS)]
    for column in columns:
        values = np.unique(sample[np.abs(sample[:, column]) < LARGEST, column])
        values = values[:: max(1, len(values) // LEVELS)]
        if (merged := _merged(values)) > MOST_MERGED * len(values):
            origin = float(values[len(values) // 2])
            # Values that differ only by a rounding error stay merged, and need no origin.
            if _merged(values - origin) <= merged / 2 and np.ptp(values) > abs(origin) * 2**-50:
                found[column] = origin
    return found


def _merged(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(values.astype(np.float32)) == 0))
