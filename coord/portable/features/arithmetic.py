"""Sums, differences, products and ratios of two columns.

A formula is a row of three numbers: its operation's place in `OPERATIONS`, and its two columns.
"""

import math
import operator

import numpy as np

from ..limits import LARGEST


def _divide(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else math.nan


OPERATIONS = np.add, np.subtract, np.multiply, np.divide
_PLAIN_OPERATIONS = operator.add, operator.sub, operator.mul, _divide


def apply(formulas: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return a column for each formula. A result that is infinite or undefined is missing."""
    if len(x) == 1:
        return _apply_to_row(formulas, x[0].tolist())
    values = np.empty((len(formulas), len(x)))
    with np.errstate(all="ignore"):
        for target, (operation, left, right) in zip(values, formulas, strict=True):
            OPERATIONS[operation](x[:, left], x[:, right], out=target)
    values[~(np.abs(values) < LARGEST)] = np.nan
    return values.T


def _apply_to_row(formulas: np.ndarray, row: list[float]) -> np.ndarray:
    """Do the same in plain Python, which for one row is faster than NumPy's calls."""
    values = []
    for operation, left, right in formulas.tolist():
        value = _PLAIN_OPERATIONS[operation](row[left], row[right])
        values.append(value if abs(value) < LARGEST else math.nan)
    return np.array([values])
