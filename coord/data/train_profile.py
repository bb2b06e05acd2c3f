"""Sum up how train's features are spread, so that drift from it can be found later."""

from coord.metrics import drift
from coord.storage import Matrix


def of(train: Matrix, categorical: list[int]) -> bytes | None:
    """Return train's profile. A sparse table has too many columns for one, and gets None."""
    if train.is_sparse:
        return None
    return drift.profile(train.x, categorical)
