"""The formulas of two columns that a member may choose among."""

from itertools import combinations

import numpy as np

from coord.portable.features.arithmetic import OPERATIONS


def candidates(columns: list[int]) -> np.ndarray:
    """Return a row for each formula: the operation's place, and its two columns."""
    formulas = []
    for left, right in combinations(columns, 2):
        for operation in range(len(OPERATIONS)):
            formulas.append((operation, left, right))
    return np.array(formulas, dtype=np.int64).reshape(-1, 3)
