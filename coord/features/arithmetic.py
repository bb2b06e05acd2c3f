"""The formulas that a member may choose among."""

from collections.abc import Iterable
from itertools import combinations, product

import numpy as np

from coord.portable.features.arithmetic import OPERATIONS


def of_pairs(columns: list[int]) -> np.ndarray:
    """Return every formula of two of those columns."""
    return _with_each_operation(combinations(columns, 2))


def going_on_from(places: Iterable[int], columns: list[int]) -> np.ndarray:
    """Return every formula that joins one of those columns to an earlier formula."""
    return _with_each_operation((~place, column) for place, column in product(places, columns))


def _with_each_operation(operands: Iterable[tuple[int, int]]) -> np.ndarray:
    operations = range(len(OPERATIONS))
    formulas = [(operation, *pair) for pair in operands for operation in operations]
    return np.array(formulas, dtype=np.int64).reshape(-1, 3)
