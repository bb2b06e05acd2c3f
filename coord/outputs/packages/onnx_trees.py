"""Trees as the attributes of ONNX's TreeEnsemble. Each array among those stands for a tensor."""

from dataclasses import replace
from typing import Any

import numpy as np

from coord.portable.forest.trees import Trees

_AT_MOST, _AMONG = 0, 6  # Its modes of a split.
_NO_CATEGORY = -1  # A set of categories may not be empty.


def attributes_of(trees: Trees) -> dict[str, Any]:
    """Return the trees as TreeEnsemble takes them, with places that count over all trees."""
    trees = _with_a_split_each(trees)
    is_categorical = np.isnan(trees.thresholds)
    attributes: dict[str, Any] = {
        "tree_roots": trees.first_splits.tolist(),
        "leaf_weights": trees.leaves,
        "leaf_targetids": np.repeat(trees.outputs, trees.sizes + 1).tolist(),
        "nodes_featureids": trees.features.tolist(),
        "nodes_missing_value_tracks_true": trees.missing_passes.astype(int).tolist(),
        "nodes_modes": np.where(is_categorical, _AMONG, _AT_MOST).astype(np.uint8),
        "nodes_splits": np.where(is_categorical, 0, trees.thresholds),
    }
    split_count = len(trees.features)
    for side, nodes in zip(("true", "false"), trees.children, strict=True):
        is_leaf = nodes >= split_count
        attributes[f"nodes_{side}leafs"] = is_leaf.astype(int).tolist()
        attributes[f"nodes_{side}nodeids"] = np.where(is_leaf, nodes - split_count, nodes).tolist()
    if is_categorical.any():
        sets = np.split(trees.categories, trees.first_categories[is_categorical][1:])
        ended = [np.append(codes if len(codes) else _NO_CATEGORY, np.nan) for codes in sets]
        attributes["membership_values"] = np.concatenate(ended)
    return attributes


def _with_a_split_each(trees: Trees) -> Trees:
    """Give each lone leaf a split, as ONNX needs. The leaf goes on both of its sides."""
    is_lone = trees.sizes == 0
    places, leaf_places = trees.first_splits[is_lone], trees.first_leaves[is_lone]
    split = {"features": 0, "thresholds": 0, "missing_passes": True, "category_counts": 0}
    split |= {"passed": ~0, "failed": ~1}
    return replace(
        trees,
        sizes=np.maximum(trees.sizes, 1),
        leaves=np.insert(trees.leaves, leaf_places, trees.leaves[leaf_places]),
        **{name: np.insert(getattr(trees, name), places, value) for name, value in split.items()},
    )
