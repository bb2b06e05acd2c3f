"""A packaged CatBoost model's raw scores."""

from collections.abc import Callable, Mapping
from typing import Any

import catboost
import numpy as np


def load(content: bytes, about: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    model = catboost.CatBoost().load_model(blob=content)
    columns = [int(name[1:]) for name in model.feature_names_]
    categorical = model.get_cat_feature_indices()

    def raw(x: np.ndarray) -> np.ndarray:
        cells = (x := x[:, columns]).astype(object)
        cells[:, categorical] = np.nan_to_num(x[:, categorical], nan=-1).astype(int).astype(str)
        return np.asarray(
            model.predict(catboost.Pool(cells, cat_features=categorical), "RawFormulaVal")
        )

    return raw
