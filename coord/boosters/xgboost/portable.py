"""A packaged XGBoost model's raw scores, without its intercept."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import xgboost


def load(content: bytes, about: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    booster = xgboost.Booster(model_file=bytearray(content))
    booster.set_param({"device": "cpu"})
    outputs = np.size(about["intercept"])
    return lambda x: booster.predict(from_zero(booster, x, outputs), output_margin=True).astype(
        float
    )


def from_zero(booster: xgboost.Booster, x: np.ndarray, outputs: int) -> xgboost.DMatrix:
    zeros, types = np.zeros((len(x), outputs)), booster.feature_types
    return xgboost.DMatrix(x, base_margin=zeros, feature_types=types, enable_categorical=True)
