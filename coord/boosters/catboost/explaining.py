"""SHAP values of a CatBoost model."""

import numpy as np

from coord.boosters.catboost.models import Fitted
from coord.boosters.catboost.portable import shap_values


def contributions(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    return shap_values(fitted.model, fitted.pool(x))
