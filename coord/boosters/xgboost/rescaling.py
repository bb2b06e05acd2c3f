"""Change the units of a saved XGBoost model."""

import json
from typing import Any

import numpy as np
import xgboost

from coord.boosters.xgboost import info

# An attribute with the intercept in 64 bits. XGBoost's own base_score, and its sums, have 32.
INTERCEPT = "coord_intercept"


def rescaled(content: bytes, factor: float, shift: float) -> bytes:
    model = json.loads(xgboost.Booster(model_file=bytearray(content)).save_raw("json"))
    learner = model["learner"]
    head, attributes = learner["learner_model_param"], learner["attributes"]
    base = float(np.float32(head["base_score"].strip("[]")))
    if learner["objective"]["name"] in info.ON_LOG_SCALE:
        _add(learner["gradient_booster"], shift)  # A margin would replace base_score.
    else:
        base = float(attributes.get(INTERCEPT, base)) * factor + shift
        attributes[INTERCEPT] = repr(base)
    head["base_score"] = f"[{base:.9E}]"
    _multiply(learner["gradient_booster"], factor)
    booster = xgboost.Booster(model_file=bytearray(json.dumps(model).encode()))
    return bytes(booster.save_raw("ubj"))


def _multiply(booster: dict[str, Any], factor: float) -> None:
    model = booster.get("gbtree", booster)["model"]
    if "weights" in model:
        model["weights"] = [weight * factor for weight in model["weights"]]
    for tree in model.get("trees", ()):
        # A leaf keeps its value where a split keeps its threshold.
        nodes = zip(tree["left_children"], tree["split_conditions"], strict=True)
        tree["split_conditions"] = [value * factor if left < 0 else value for left, value in nodes]
        tree["base_weights"] = [weight * factor for weight in tree["base_weights"]]


def _add(booster: dict[str, Any], amount: float) -> None:
    """To every raw score: through the linear model's bias, or the first tree's leaves."""
    model = booster.get("gbtree", booster)["model"]
    if "weights" in model:
        model["weights"][-1] += amount
    for tree in model.get("trees", [])[:1]:
        step = amount / (booster.get("weight_drop") or model.get("weight_drop") or [1])[0]
        for node, left in enumerate(tree["left_children"]):
            tree["split_conditions"][node] += step * (left < 0)
            tree["base_weights"][node] += step
