"""A packaged XGBoost model's raw scores, without its intercept."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xgboost


def load(content: bytes, head: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    booster = xgboost.Booster(model_file=bytearray(content))
    booster.set_param({"device": "cpu"})
    outputs = np.size(head["intercept"])

    def raw_scores(x: np.ndarray) -> np.ndarray:
        rows = from_zero(booster, x, outputs)
        return booster.predict(rows, output_margin=True).astype(float)

    return raw_scores


def from_zero(booster: xgboost.Booster, x: np.ndarray, outputs: int) -> xgboost.DMatrix:
    """Return the rows with a margin of zero, which takes the place of the model's intercept."""
    zeros = np.zeros((len(x), outputs))
    return xgboost.DMatrix(
        x, base_margin=zeros, feature_types=booster.feature_types, enable_categorical=True
    )
