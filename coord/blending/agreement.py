"""Whether a refit may ship in the name of the models that were scored.

No rows are left to score a refit, so it is set beside those models on rows that it trained on.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from coord.blending import expectation
from coord.blending.expectation import Score
from coord.schema import DataPlan
from coord.storage import Matrix

MOST_MODELS = 3  # Of the scored ones, to compare it with.
SLACK = 1.25  # For the chance in how far a few folds happen to be from each other.
NEGLIGIBLE = 0.1  # A distance under this share of the predictions' spread is no disagreement.
WORSE = 0.05  # A loss is higher only if it is so by this share,
SURE = 3  # and by this many standard errors.


def models(plan: DataPlan) -> int:
    """Return how many of the last folds a refit is compared with.

    Folds in time order are meant to differ, and the last has the most in common with a refit.
    """
    return 1 if plan.ordered else MOST_MODELS


def strays(refit: np.ndarray, folds: Sequence[np.ndarray]) -> bool:
    """Say whether a refit is further from its folds' mean than they are from each other.

    The arguments are predictions for the same rows.
    """
    if len(folds) < 2:
        return False
    mutual = max(_distance(*pair) for pair in combinations(folds, 2))
    mean = np.mean(folds, axis=0)
    spread = _distance(mean, mean.mean(axis=0))
    return _distance(refit, mean) > max(SLACK * mutual, NEGLIGIBLE * spread)


def fits_worse(rows: Matrix, refit: np.ndarray, scored: np.ndarray, loss: Score) -> bool:
    """Say whether a refit fits its own rows worse than a model that saw only some of them.

    A drift cannot cause that: the refit differs on the latest rows by being nearer their labels.
    """

    def excess(part: np.ndarray | slice) -> float:
        some = rows.take(part)
        return loss(some, refit[part]) - loss(some, scored[part])

    whole = excess(slice(None))
    if not whole > WORSE * abs(loss(rows, scored)):
        return False
    return whole > SURE * expectation.error(rows, excess)


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.abs(one - other).mean())
