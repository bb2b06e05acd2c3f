"""SHAP values of a CatBoost model."""

import numpy as np

from coord.boosters.catboost.models import Fitted


def contributions(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    values = fitted.model.get_feature_importance(fitted.pool(x), type="ShapValues")
    values = np.asarray(values).reshape(len(x), -1, x.shape[1] + 1)
    in_row_order = np.argsort(fitted.columns)
    return values[:, :, [*in_row_order, -1]]
