"""A packaged LightGBM model's raw scores."""

from collections.abc import Callable, Mapping
from typing import Any

import lightgbm
import numpy as np

FEW_ROWS = 100  # Waking other threads would take longer than these do.


def load(content: bytes, head: Mapping[str, Any]) -> Callable[[np.ndarray], np.ndarray]:
    booster = lightgbm.Booster(model_str=content.decode())
    bounds = head["bounds"]

    def raw_scores(x: np.ndarray) -> np.ndarray:
        if bounds:
            x = np.clip(x, *bounds)
        options: dict[str, Any] = {"n_jobs": 1} if len(x) < FEW_ROWS else {}
        return np.asarray(booster.predict(x, raw_score=True, **options))

    return raw_scores
