"""How members' predictions are averaged: as margins, on the scale that a link gives them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from . import links

# "logit" averages the log-odds of two classes, and "log" the log-probabilities of several.
Link = Literal["identity", "logit", "log"]

LEAST_PROBABILITY = 1e-12  # No member's certainty may outvote all the others.


def to_margins(link: Link, predictions: np.ndarray) -> np.ndarray:
    """Return a member's predictions on the scale on which they are averaged."""
    if link == "logit":
        bounded = np.clip(predictions, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY, dtype=np.float64)
        return np.asarray(np.log(bounded / (1 - bounded)))
    if link == "log":
        return np.asarray(np.log(np.maximum(predictions, LEAST_PROBABILITY)))
    return predictions


def calibrated(margins: np.ndarray, scale: float, centre: Sequence[float]) -> np.ndarray:
    """Return margins that lie `scale` times as far from `centre`."""
    if scale == 1:
        return margins
    return np.asarray(scale * margins + (1 - scale) * np.array(centre))


def to_predictions(link: Link, margins: np.ndarray) -> np.ndarray:
    """Undo `to_margins`."""
    if link == "logit":
        return links.applied("sigmoid", margins)
    if link == "log":
        return links.applied("softmax", margins)
    return margins
