"""Read the trees from an XGBoost model's JSON."""

import json
from collections import defaultdict
from typing import Any

import numpy as np

from coord.boosters.xgboost.models import Fitted
from coord.portable.forest.trees import Trees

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


def trees(fitted: Fitted, rounds: int | None) -> Trees:
    booster = json.loads(fitted.cut(rounds).save_raw("json"))["learner"]["gradient_booster"]
    model = model_in(booster)
    if "trees" not in model:
        raise ValueError("a linear booster. Remove params.booster")
    lists: dict[str, list[Any]] = defaultdict(list)
    for tree, weight in zip(model["trees"], dart_weights(booster), strict=True):
        if int(tree["tree_param"]["size_leaf_vector"]) > 1:
            raise ValueError("leaves for several classes. Remove params.multi_strategy")
        _add_tree(lists, tree, weight)
    whole_numbers = "sizes", "features", "passed", "failed", "category_counts", "categories"
    return Trees(
        width=np.array(fitted.booster.num_features()),
        outputs=np.array(model["tree_info"]),
        thresholds=_below(np.array(lists["thresholds"], np.float32)),
        missing_passes=np.array(lists["missing_passes"], bool),
        passed_shares=np.array(lists["passed_shares"], np.float64),
        leaves=np.array(lists["leaves"], np.float64),
        **{name: np.array(lists[name], np.int64) for name in whole_numbers},
    )


def _add_tree(lists: dict[str, list[Any]], tree: Json, weight: float) -> None:
    """Add a tree to the lists, which have the names of the arrays of `Trees`."""
    nodes = _reachable(tree)
    inner_nodes = [node for node in nodes if not is_leaf(tree, node)]
    leaf_nodes = [node for node in nodes if is_leaf(tree, node)]
    places = {node: place for place, node in enumerate(inner_nodes)}
    places |= {node: ~place for place, node in enumerate(leaf_nodes)}
    categories, hessians = _categories_by_node(tree), tree["sum_hessian"]
    for node in inner_nodes:
        left, right = places[tree["left_children"][node]], places[tree["right_children"][node]]
        is_categorical = node in categories  # Then the listed ones go right.
        lists["features"].append(tree["split_indices"][node])
        lists["thresholds"].append(np.nan if is_categorical else tree["split_conditions"][node])
        lists["missing_passes"].append(bool(tree["default_left"][node]) != is_categorical)
        lists["passed"].append(right if is_categorical else left)
        lists["failed"].append(left if is_categorical else right)
        passed = tree["right_children" if is_categorical else "left_children"][node]
        lists["passed_shares"].append(hessians[passed] / hessians[node] if hessians[node] else 0)
        lists["category_counts"].append(len(categories.get(node, ())))
        lists["categories"] += categories.get(node, ())
    lists["sizes"].append(len(inner_nodes))
    lists["leaves"] += [tree["split_conditions"][node] * weight for node in leaf_nodes]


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


def _below(thresholds: np.ndarray) -> np.ndarray:
    """Return the largest 64-bit numbers that are less than these, once rounded to 32 bits too."""
    next_lower = np.nextafter(thresholds, np.float32("-inf"))
    middles = (thresholds.astype(np.float64) + next_lower) / 2
    return np.where(
        middles.astype(np.float32) < thresholds, middles, np.nextafter(middles, -np.inf)
    )
