"""Sums, differences, products and ratios of two columns."""

from itertools import combinations

import numpy as np

from coord.storage.matrices import LARGEST

OPERATIONS = np.add, np.subtract, np.multiply, np.divide


def candidates(columns: list[int]) -> np.ndarray:
    """A row for each formula: the operation's place, and its two columns."""
    pairs = combinations(columns, 2)
    found = [(operation, *pair) for pair in pairs for operation in range(len(OPERATIONS))]
    return np.array(found, dtype=np.int64).reshape(-1, 3)


def apply(formulas: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A result that is infinite or undefined is missing."""
    values = np.empty((len(formulas), len(x)))
    with np.errstate(all="ignore"):
        if len(x) < len(formulas):  # Then fewer calls matter more than less arithmetic.
            left, right = x.T[formulas[:, 1]], x.T[formulas[:, 2]]
            values = np.choose(formulas[:, :1], [each(left, right) for each in OPERATIONS])
        else:
            for target, (operation, left, right) in zip(values, formulas, strict=True):
                OPERATIONS[operation](x[:, left], x[:, right], out=target)
    values[~(np.abs(values) < LARGEST)] = np.nan
    return values.T
