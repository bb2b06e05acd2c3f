"""Take a trained XGBoost model apart: for reasons, and for packages."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import xgboost

from coord.boosters.forests import Head, Split, Tree
from coord.boosters.xgboost import info, portable, rescaling
from coord.boosters.xgboost.training import LOG_LABELS, Fitted
from coord.portable.links import Link

_LINKS: dict[str, Link] = {"binary:logistic": "sigmoid", "reg:logistic": "sigmoid"}
_LINKS |= {"multi:softprob": "softmax", **dict.fromkeys(info.ON_LOG_SCALE, "exp")}


def head(fitted: Fitted) -> Head:
    booster = fitted.booster
    objective = json.loads(booster.save_config())["learner"]["objective"]["name"]
    link, x = _LINKS.get(objective, "identity"), np.full((1, booster.num_features()), np.nan)
    if booster.attr(LOG_LABELS):
        link = "expm1"
    if exact := booster.attr(rescaling.INTERCEPT):
        return Head(link, intercept=float(exact))
    row = xgboost.DMatrix(x, feature_types=booster.feature_types, enable_categorical=True)
    whole = booster.predict(row, output_margin=True)[0].astype(float)
    rest = booster.predict(portable.from_zero(booster, x, whole.size), output_margin=True)[0]
    return Head(link, intercept=(whole - rest).tolist())


def contributions(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    rows = portable.from_zero(fitted.booster, x, np.size(head(fitted).intercept))
    found = fitted.booster.predict(rows, pred_contribs=True, strict_shape=True)
    return np.asarray(found, dtype=np.float64)


def trees(fitted: Fitted) -> Iterator[Tree]:
    booster = json.loads(fitted.booster.save_raw("json"))["learner"]["gradient_booster"]
    if "trees" not in (model := booster.get("gbtree", booster)["model"]):
        raise ValueError("a linear booster. Remove params.booster")
    weights = booster.get("weight_drop") or model.get("weight_drop") or [1] * len(model["trees"])
    for tree, output, weight in zip(model["trees"], model["tree_info"], weights, strict=True):
        if int(tree["tree_param"]["size_leaf_vector"]) > 1:
            raise ValueError("leaves for several classes. Remove params.multi_strategy")
        yield _tree(tree, output, weight)


def _tree(tree: dict[str, Any], output: int, weight: float) -> Tree:
    lefts, rights, values = tree["left_children"], tree["right_children"], tree["split_conditions"]
    nodes = [0]  # Pruning leaves some that no row can reach.
    for node in nodes:
        nodes += [lefts[node], rights[node]] if lefts[node] >= 0 else []
    inner, leaves = ([n for n in nodes if (lefts[n] < 0) == is_leaf] for is_leaf in (False, True))
    places = {n: at for at, n in enumerate(inner)} | {n: ~at for at, n in enumerate(leaves)}
    spans = (tree[f"categories_{name}"] for name in ("nodes", "segments", "sizes"))
    sets = {n: tree["categories"][at : at + size] for n, at, size in zip(*spans, strict=True)}

    def split(node: int) -> Split:
        left, right, goes_left = (
            places[lefts[node]],
            places[rights[node]],
            tree["default_left"][node],
        )
        if node in sets:
            return Split(tree["split_indices"][node], sets[node], right, left, not goes_left)
        return Split(
            tree["split_indices"][node], _below(values[node]), left, right, bool(goes_left)
        )

    return Tree(output, [values[node] * weight for node in leaves], list(map(split, inner)))


def _below(threshold: float) -> float:
    """The largest 64-bit number that is less than it once both are rounded to 32 bits."""
    rounded = np.float32(threshold)
    middle = (float(rounded) + float(np.nextafter(rounded, np.float32("-inf")))) / 2
    return middle if np.float32(middle) < rounded else float(np.nextafter(middle, -np.inf))
