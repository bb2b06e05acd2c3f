"""Read the trees from a LightGBM model's text."""

import re
from collections.abc import Iterator

import numpy as np

from coord.boosters.forests import Split, Tree
from coord.boosters.lightgbm.models import Fitted

Fields = dict[str, list[str]]  # A tree's lines: each has a name, and a word for each node or leaf.

# The two lowest bits of a split's decision type. The next two say which values count as missing.
_IS_CATEGORICAL, _MISSING_GOES_LEFT = 1, 2
_NONE_IS_MISSING, _ZERO_IS_MISSING = 0, 1


def fields_by_tree(fitted: Fitted) -> Iterator[Fields]:
    all_trees = fitted.save().decode().partition("\nend of trees")[0]
    for text in all_trees.split("\nTree=")[1:]:
        yield {name: values.split() for name, values in re.findall(r"(?m)^(\w+)=(.*)$", text)}


def trees(fitted: Fitted) -> Iterator[Tree]:
    if fitted.has_linear_leaves:
        raise ValueError("linear leaves. Set params.linear_tree to false")
    outputs = fitted.booster.num_model_per_iteration()
    for place, fields in enumerate(fields_by_tree(fitted)):
        leaves = [float(value) for value in fields["leaf_value"]]
        splits = [_split(fields, node) for node in range(len(fields["split_feature"]))]
        yield Tree(place % outputs, leaves, splits)


def _split(fields: Fields, node: int) -> Split:
    feature = int(fields["split_feature"][node])
    decision_type = int(fields["decision_type"][node])
    left = int(fields["left_child"][node])
    right = int(fields["right_child"][node])
    if decision_type & _IS_CATEGORICAL:
        categories = _categories(fields, int(fields["threshold"][node]))
        return Split(feature, categories, left, right, missing_passes=False)
    threshold = float(fields["threshold"][node])
    missing_type = (decision_type >> 2) & 3
    if missing_type == _ZERO_IS_MISSING:
        raise ValueError("zero_as_missing. Remove that parameter")
    if missing_type == _NONE_IS_MISSING:
        missing_passes = threshold >= 0  # Train had none, so it is read as 0.
    else:
        missing_passes = bool(decision_type & _MISSING_GOES_LEFT)
    return Split(feature, threshold, left, right, missing_passes)


def _categories(fields: Fields, place: int) -> list[int]:
    """Return the categories in the tree's bit set at that place."""
    start = int(fields["cat_boundaries"][place])
    end = int(fields["cat_boundaries"][place + 1])
    words = np.array(fields["cat_threshold"][start:end], dtype="<u4")
    bits = np.unpackbits(words.view(np.uint8), bitorder="little")
    return np.flatnonzero(bits).tolist()
