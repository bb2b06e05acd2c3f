"""Take a trained CatBoost model apart: for reasons, and for packages."""

from collections.abc import Iterator

import numpy as np

from coord.boosters.catboost.models import Fitted
from coord.boosters.forests import Head, Tree


def head(fitted: Fitted) -> Head:
    return Head(fitted.link)


def contributions(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    found = fitted.model.get_feature_importance(fitted.pool(x), type="ShapValues")
    found = np.asarray(found).reshape(len(x), -1, x.shape[1] + 1)
    return found[:, :, [*np.argsort(fitted.columns), -1]]


def trees(fitted: Fitted) -> Iterator[Tree]:
    raise ValueError("CatBoost's trees, which split on hashed categories. Use another model")
