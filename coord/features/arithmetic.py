"""Sums, differences, products and ratios of two columns."""

import math
import operator
from itertools import combinations

import numpy as np

from coord.storage.matrices import LARGEST

OPERATIONS = np.add, np.subtract, np.multiply, np.divide
_PLAIN = operator.add, operator.sub, operator.mul, lambda a, b: a / b if b else math.nan


def candidates(columns: list[int]) -> np.ndarray:
    """A row for each formula: the operation's place, and its two columns."""
    pairs = combinations(columns, 2)
    found = [(operation, *pair) for pair in pairs for operation in range(len(OPERATIONS))]
    return np.array(found, dtype=np.int64).reshape(-1, 3)


def apply(formulas: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A result that is infinite or undefined is missing."""
    if len(x) == 1:  # Plain Python is faster than NumPy's calls.
        row = x[0].tolist()
        found = (_PLAIN[kind](row[left], row[right]) for kind, left, right in formulas.tolist())
        return np.array([[value if abs(value) < LARGEST else math.nan for value in found]])
    values = np.empty((len(formulas), len(x)))
    with np.errstate(all="ignore"):
        for target, (operation, left, right) in zip(values, formulas, strict=True):
            OPERATIONS[operation](x[:, left], x[:, right], out=target)
    values[~(np.abs(values) < LARGEST)] = np.nan
    return values.T
