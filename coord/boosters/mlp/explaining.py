"""What each column adds to a network's scores."""

import numpy as np

from coord.boosters.mlp.models import Fitted
from coord.boosters.mlp.portable import terms


def contributions(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    return terms(fitted.network(), fitted.arrays["typical"], x)
