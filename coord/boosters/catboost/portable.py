"""A packaged CatBoost model's raw scores, and their SHAP values."""

from collections.abc import Callable, Mapping
from typing import Any

import catboost
import numpy as np

MISSING = -1  # The code of a category that is missing or unseen.


def load(content: bytes, head: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    model = catboost.CatBoost().load_model(blob=content)
    return lambda x: np.asarray(model.predict(_pool(model, x), "RawFormulaVal"))


def explainer(content: bytes) -> Callable[[np.ndarray], np.ndarray]:
    model = catboost.CatBoost().load_model(blob=content)
    return lambda x: shap_values(model, _pool(model, x))


def shap_values(model: catboost.CatBoost, rows: catboost.Pool) -> np.ndarray:
    """Return them by row, output and column. The base comes last."""
    values = model.get_feature_importance(rows, type="ShapValues")
    values = np.asarray(values).reshape(rows.num_row(), -1, rows.num_col() + 1)
    return values[:, :, [*np.argsort(_columns(model)), -1]]


def _columns(model: catboost.CatBoost) -> list[int]:
    return [int(name.removeprefix("f")) for name in model.feature_names_]


def _pool(model: catboost.CatBoost, x: np.ndarray) -> catboost.Pool:
    x, categorical = x[:, _columns(model)], model.get_cat_feature_indices()
    codes = np.nan_to_num(x[:, categorical], nan=MISSING).astype(int)
    cells = x.astype(object)
    cells[:, categorical] = codes.astype(str)
    return catboost.Pool(cells, cat_features=categorical)
