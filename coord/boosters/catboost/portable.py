"""A packaged CatBoost model's raw scores."""

from collections.abc import Callable, Mapping
from typing import Any

import catboost
import numpy as np

MISSING = -1  # The code of a category that is missing or unseen.


def load(content: bytes, head: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    model = catboost.CatBoost().load_model(blob=content)
    columns = [int(name.removeprefix("f")) for name in model.feature_names_]
    categorical = model.get_cat_feature_indices()

    def raw_scores(x: np.ndarray) -> np.ndarray:
        x = x[:, columns]
        codes = np.nan_to_num(x[:, categorical], nan=MISSING).astype(int)
        cells = x.astype(object)
        cells[:, categorical] = codes.astype(str)
        pool = catboost.Pool(cells, cat_features=categorical)
        return np.asarray(model.predict(pool, "RawFormulaVal"))

    return raw_scores
