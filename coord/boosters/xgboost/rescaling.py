"""Change the units of a saved XGBoost model."""

import json

import numpy as np
import xgboost

from coord.boosters.xgboost.models import INTERCEPT, LOG_LABELS, load
from coord.boosters.xgboost.objectives import OBJECTIVES
from coord.boosters.xgboost.trees import Json, dart_weights, is_leaf, model_in


def rescaled(content: bytes, factor: float, shift: float) -> bytes:
    document = json.loads(xgboost.Booster(model_file=bytearray(content)).save_raw("json"))
    learner = document["learner"]
    model_params = learner["learner_model_param"]
    base_score = float(np.float32(model_params["base_score"].strip("[]")))
    if learner["objective"]["name"] in OBJECTIVES.on_log_scale:
        _add(learner["gradient_booster"], shift)  # A margin would replace base_score.
    else:
        intercept = float(learner["attributes"].get(INTERCEPT, base_score))
        base_score = intercept * factor + shift
        learner["attributes"][INTERCEPT] = repr(base_score)
    model_params["base_score"] = f"[{base_score:.9E}]"
    _multiply(learner["gradient_booster"], factor)
    booster = xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))
    return bytes(booster.save_raw("ubj"))


def with_log_labels(content: bytes, is_on: bool) -> bytes:
    booster = load(content).booster
    booster.set_attr(**{LOG_LABELS: "true" if is_on else None})
    return bytes(booster.save_raw("ubj"))


def _multiply(booster: Json, factor: float) -> None:
    """Multiply every raw score, apart from its intercept."""
    model = model_in(booster)
    if "weights" in model:
        model["weights"] = [weight * factor for weight in model["weights"]]
    for tree in model.get("trees", ()):
        # A leaf keeps its value where a split keeps its threshold.
        nodes = zip(tree["left_children"], tree["split_conditions"], strict=True)
        tree["split_conditions"] = [value * factor if left < 0 else value for left, value in nodes]
        tree["base_weights"] = [weight * factor for weight in tree["base_weights"]]


def _add(booster: Json, amount: float) -> None:
    """Add to every raw score, through the linear model's bias or the first tree's leaves."""
    model = model_in(booster)
    if "weights" in model:
        model["weights"][-1] += amount
    if not model.get("trees"):
        return
    tree = model["trees"][0]
    step = amount / dart_weights(booster)[0]
    for node in range(len(tree["left_children"])):
        tree["base_weights"][node] += step
        if is_leaf(tree, node):
            tree["split_conditions"][node] += step
