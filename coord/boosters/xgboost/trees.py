"""Read the trees from an XGBoost model's JSON."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from coord.boosters.forests import Split, Tree
from coord.boosters.xgboost.models import Fitted

Json = dict[str, Any]


def model_in(booster: Json) -> Json:
    """Return the trees or weights of a `gradient_booster`. DART keeps them one level down."""
    return booster.get("gbtree", booster)["model"]


def dart_weights(booster: Json) -> list[float]:
    """Return each tree's weight, from wherever the release that wrote it keeps them."""
    model = model_in(booster)
    return booster.get("weight_drop") or model.get("weight_drop") or [1] * len(model["trees"])


def is_leaf(tree: Json, node: int) -> bool:
    return tree["left_children"][node] < 0


def trees(fitted: Fitted) -> Iterator[Tree]:
    booster = json.loads(fitted.booster.save_raw("json"))["learner"]["gradient_booster"]
    model = model_in(booster)
    if "trees" not in model:
        raise ValueError("a linear booster. Remove params.booster")
    weights = dart_weights(booster)
    for tree, output, weight in zip(model["trees"], model["tree_info"], weights, strict=True):
        if int(tree["tree_param"]["size_leaf_vector"]) > 1:
            raise ValueError("leaves for several classes. Remove params.multi_strategy")
        yield _tree(tree, output, weight)


def _tree(tree: Json, output: int, weight: float) -> Tree:
    nodes = _reachable(tree)
    inner_nodes = [node for node in nodes if not is_leaf(tree, node)]
    leaf_nodes = [node for node in nodes if is_leaf(tree, node)]
    places = {node: place for place, node in enumerate(inner_nodes)}
    places |= {node: ~place for place, node in enumerate(leaf_nodes)}
    categories = _categories_by_node(tree)
    splits = []
    for node in inner_nodes:
        feature = tree["split_indices"][node]
        left = places[tree["left_children"][node]]
        right = places[tree["right_children"][node]]
        missing_goes_left = bool(tree["default_left"][node])
        if node in categories:  # The listed ones go right.
            splits.append(Split(feature, categories[node], right, left, not missing_goes_left))
        else:
            threshold = _below(tree["split_conditions"][node])
            splits.append(Split(feature, threshold, left, right, missing_goes_left))
    leaves = [tree["split_conditions"][node] * weight for node in leaf_nodes]
    return Tree(output, leaves, splits)


def _reachable(tree: Json) -> list[int]:
    """Return the nodes level by level. Pruning leaves others, which no row can reach."""
    nodes = [0]
    for node in nodes:
        if not is_leaf(tree, node):
            nodes += [tree["left_children"][node], tree["right_children"][node]]
    return nodes


def _categories_by_node(tree: Json) -> dict[int, list[int]]:
    runs = zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    )
    return {node: tree["categories"][start : start + size] for node, start, size in runs}


def _below(threshold: float) -> float:
    """Return the largest 64-bit number that is less than it once both are rounded to 32 bits."""
    rounded = np.float32(threshold)
    next_lower = np.nextafter(rounded, np.float32("-inf"))
    middle = (float(rounded) + float(next_lower)) / 2
    if np.float32(middle) < rounded:
        return middle
    return float(np.nextafter(middle, -np.inf))
