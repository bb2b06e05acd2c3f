"""Read the trees from a LightGBM model's text."""

import re
from collections.abc import Iterator

import numpy as np

from coord.boosters.lightgbm.models import Fitted
from coord.portable.forest.trees import Trees, starts

Fields = dict[str, list[str]]  # A tree's lines: each has a name, and a word for each node or leaf.

# The two lowest bits of a split's decision type. The next two say which values count as missing.
_IS_CATEGORICAL, _MISSING_GOES_LEFT = 1, 2
_NONE_IS_MISSING, _ZERO_IS_MISSING = 0, 1
_ZERO = float(np.float32(1e-35))  # LightGBM reads any number that is no larger in size as 0.
_WORD_BITS = 32


def fields_by_tree(fitted: Fitted) -> Iterator[Fields]:
    all_trees = fitted.save().decode().partition("\nend of trees")[0]
    for text in all_trees.split("\nTree=")[1:]:
        yield {name: values.split() for name, values in re.findall(r"(?m)^(\w+)=(.*)$", text)}


def trees(fitted: Fitted, rounds: int | None) -> Trees:
    if fitted.has_linear_leaves:
        raise ValueError("linear leaves. Set params.linear_tree to false")
    text = fitted.content if fitted.content and not rounds else fitted.save(rounds)
    sizes = _numbers(text, "num_leaves") - 1
    decision_types = _numbers(text, "decision_type")
    missing_types = (decision_types >> 2) & 3
    is_categorical = decision_types & _IS_CATEGORICAL > 0
    if (missing_types[~is_categorical] == _ZERO_IS_MISSING).any():
        raise ValueError("zero_as_missing. Remove that parameter")

    thresholds = _numbers(text, "threshold", np.float64)
    missing_passes = np.where(
        missing_types == _NONE_IS_MISSING,
        thresholds >= 0,  # Train had none, so it is read as 0.
        decision_types & _MISSING_GOES_LEFT > 0,
    )
    thresholds[thresholds == -_ZERO] = np.nextafter(-_ZERO, -1)
    thresholds[is_categorical] = np.nan
    category_counts = np.zeros(len(thresholds), np.int64)
    categories, category_counts[is_categorical] = _categories(text)
    left = _numbers(text, "left_child")
    return Trees(
        width=np.array(fitted.booster.num_feature()),
        outputs=np.arange(len(sizes)) % fitted.booster.num_model_per_iteration(),
        sizes=sizes,
        features=_numbers(text, "split_feature"),
        thresholds=thresholds,
        missing_passes=missing_passes & ~is_categorical,
        passed=left,
        failed=_numbers(text, "right_child"),
        passed_shares=_left_shares(text, sizes, left),
        category_counts=category_counts,
        categories=categories,
        leaves=_numbers(text, "leaf_value", np.float64),
    )


def _numbers(text: bytes, name: str, dtype: type = np.int64) -> np.ndarray:
    """Return the numbers on all trees' lines of that name."""
    lines = re.findall(rb"\n%b=(\S.*)" % name.encode(), text)
    return np.fromstring(b" ".join(lines), dtype, sep=" ")


def _left_shares(text: bytes, sizes: np.ndarray, left: np.ndarray) -> np.ndarray:
    """Return the share of each split's training rows that go to its left child."""
    of_splits = _numbers(text, "internal_count")
    lines = re.findall(rb"\nleaf_count=(\d+ .*)", text)  # Those of trees that have a split.
    of_leaves = np.fromstring(b" ".join(lines), np.int64, sep=" ")
    sizes = sizes[sizes > 0]
    first_split = np.repeat(starts(sizes), sizes)
    first_leaf = len(of_splits) + np.repeat(starts(sizes + 1), sizes)
    places = np.where(left < 0, first_leaf + ~left, first_split + left)
    return np.asarray(np.concatenate([of_splits, of_leaves])[places] / np.maximum(of_splits, 1))


def _categories(text: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return the categories of all splits by categories, and how many each has.

    A tree has a bit set for each of those splits, in their order. Its boundaries begin with 0.
    """
    boundaries = _numbers(text, "cat_boundaries")
    word_counts = np.diff(boundaries)[boundaries[1:] > 0]
    words = _numbers(text, "cat_threshold").astype("<u4")
    filled = np.flatnonzero(words)
    bits = np.unpackbits(words[filled].view(np.uint8), bitorder="little")
    in_filled, in_word = np.divmod(np.flatnonzero(bits), _WORD_BITS)
    word_places, first_words = filled[in_filled], starts(word_counts)
    owners = np.searchsorted(first_words, word_places, "right") - 1
    categories = _WORD_BITS * (word_places - first_words[owners]) + in_word
    return categories, np.bincount(owners, minlength=len(word_counts))
