"""From a booster's raw scores to its predictions."""

from typing import Literal

import numpy as np

Link = Literal["identity", "exp", "expm1", "sigmoid", "softmax", "softplus", "square"]

_LARGEST_EXPONENT = 700  # A little more overflows 64 bits.


def applied(link: Link, raw: np.ndarray) -> np.ndarray:
    if link == "softmax":
        odds = np.exp(raw - raw.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
    if link == "sigmoid":
        return np.asarray(1 / (1 + np.exp(-np.maximum(raw, -_LARGEST_EXPONENT))))
    if link == "softplus":
        return np.asarray(np.logaddexp(0, raw))
    if link == "expm1":  # It undoes log(1 + label), for labels that are never negative.
        return np.asarray(np.expm1(np.maximum(raw, 0)))
    if link == "square":
        return np.asarray(raw * np.abs(raw))
    if link == "exp":
        return np.asarray(np.exp(raw))
    return raw
