"""A packaged LightGBM model's raw scores."""

from collections.abc import Callable, Mapping
from typing import Any

import lightgbm
import numpy as np


def load(content: bytes, about: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    booster, bounds = lightgbm.Booster(model_str=content.decode()), about["bounds"]

    def raw(x: np.ndarray) -> np.ndarray:
        threads = {"n_jobs": 1} if len(x) < 100 else {}
        x = np.clip(x, *bounds) if bounds else x
        return np.asarray(booster.predict(x, raw_score=True, **threads))  # type: ignore[arg-type]

    return raw
