"""From a row's probabilities to its class."""

from collections.abc import Sequence

import numpy as np

Threshold = float | Sequence[float] | None


def by_class(predictions: np.ndarray) -> np.ndarray:
    """Return a column of probabilities for each class. A model of two gives only the second's."""
    if predictions.ndim == 1:
        return np.column_stack([1 - predictions, predictions])
    return predictions


def chosen(probabilities: np.ndarray, threshold: Threshold) -> np.ndarray:
    """Return the place of each row's class, given a column of probabilities for each class.

    One number is the probability above which a row is of the second class. A list has a divisor
    for each class, and the largest quotient wins. With neither, the most probable class does.
    """
    if threshold is None:
        return np.asarray(probabilities.argmax(axis=1))
    if isinstance(threshold, Sequence):
        return np.asarray((probabilities / np.array(threshold)).argmax(axis=1))
    return np.asarray(probabilities[:, 1] > threshold, dtype=np.intp)
