"""What each feature adds to a forest's votes."""

import numpy as np

from coord.boosters.forest.models import Fitted


def contributions(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    return fitted.engine.contributions(x)
