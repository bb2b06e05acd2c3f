"""SHAP values of an XGBoost model, without its intercept."""

import numpy as np

from coord.boosters.xgboost import portable
from coord.boosters.xgboost.models import Fitted, head


def contributions(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    outputs = np.size(head(fitted).intercept)
    rows = portable.from_zero(fitted.booster, x, outputs)
    values = fitted.booster.predict(rows, pred_contribs=True, strict_shape=True)
    return np.asarray(values, dtype=np.float64)
