"""Sums, differences, products and ratios of columns.

A formula is a row of three numbers: its operation's place in `OPERATIONS`, and its two columns.
In a chain, the first of those is `~place` of an earlier formula, whose result it goes on from.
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
            first = values[~left] if left < 0 else x[:, left]
            OPERATIONS[operation](first, x[:, right], out=target)
            target[~(np.abs(target) < LARGEST)] = np.nan
    return values.T


def inputs(formulas: np.ndarray) -> list[np.ndarray]:
    """Return the columns that each formula is made from."""
    columns: list[np.ndarray] = []
    for _, left, right in formulas:
        earlier = columns[~left] if left < 0 else [left]
        columns.append(np.union1d(earlier, [right]))
    return columns


def _apply_to_row(formulas: np.ndarray, row: list[float]) -> np.ndarray:
    """Do the same in plain Python, which for one row is faster than NumPy's calls."""
    values: list[float] = []
    for operation, left, right in formulas.tolist():
        first = values[~left] if left < 0 else row[left]
        value = _PLAIN_OPERATIONS[operation](first, row[right])
        values.append(value if abs(value) < LARGEST else math.nan)
    return np.array([values])
