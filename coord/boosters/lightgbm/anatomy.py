"""Take a trained LightGBM model apart: for reasons, and for packages."""

import re
from collections.abc import Iterator

import lightgbm
import numpy as np

from coord.boosters.forests import Head, Split, Tree
from coord.boosters.lightgbm.training import Fitted

_IS_CATEGORICAL, _MISSING_GOES_LEFT = 1, 2  # Bits of a decision type. The next two name the gap.
_NO_GAP, _ZERO_IS_GAP = 0, 1


def head(fitted: Fitted) -> Head:
    params = fitted.booster.params
    is_forest = params.get("boosting") in ("rf", "random_forest")
    share = 1 / fitted.booster.current_iteration() if is_forest else 1
    bounds = fitted.bounds if params.get("linear_tree") and fitted.is_bounded else None
    return Head(*fitted.link, share, bounds=bounds)


def contributions(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    booster, is_linear = fitted.booster, bool(fitted.booster.params.get("linear_tree"))
    if is_linear:  # LightGBM explains only constant leaves.
        x, text = fitted.bounded(x), fitted.save().decode()
        plain = re.sub(r"\ntree_sizes=.*", "", text).replace("\nis_linear=1", "\nis_linear=0")
        booster = lightgbm.Booster(model_str=plain.replace("[linear_tree: 1]", "[linear_tree: 0]"))
    found = np.asarray(booster.predict(x, pred_contrib=True)).reshape(len(x), -1, x.shape[1] + 1)
    if is_linear:
        _add_slopes(found, fitted, x, np.asarray(booster.predict(x, pred_leaf=True)))
    return found


def _add_slopes(found: np.ndarray, fitted: Fitted, x: np.ndarray, reached: np.ndarray) -> None:
    """What a linear leaf adds to its constant value goes in equal parts to its features."""
    for place, fields in enumerate(_fields(fitted)):
        counts = np.array(fields.get("num_features", []), dtype=int)
        features = np.split(np.array(fields.get("leaf_features", []), dtype=int), counts.cumsum())
        slopes = np.split(np.array(fields.get("leaf_coeff", []), dtype=float), counts.cumsum())
        for leaf in np.unique(reached[:, place]) if len(counts) else ():
            rows, own = np.flatnonzero(reached[:, place] == leaf), features[leaf]
            constant = float(fields["leaf_const"][leaf]) - float(fields["leaf_value"][leaf])
            added = np.nan_to_num(x[np.ix_(rows, own)] @ slopes[leaf] + constant)
            for column in own if len(own) else [-1]:
                found[rows, place % found.shape[1], column] += added / max(1, len(own))


def _fields(fitted: Fitted) -> Iterator[dict[str, list[str]]]:
    for text in fitted.save().decode().partition("\nend of trees")[0].split("\nTree=")[1:]:
        yield {name: values.split() for name, values in re.findall(r"(?m)^(\w+)=(.*)$", text)}


def trees(fitted: Fitted) -> Iterator[Tree]:
    if fitted.booster.params.get("linear_tree"):
        raise ValueError("linear leaves. Set params.linear_tree to false")
    for place, fields in enumerate(_fields(fitted)):
        names = "split_feature", "decision_type", "left_child", "right_child"
        nodes = zip(*(map(int, fields[name]) for name in names), fields["threshold"], strict=True)
        splits = [_split(fields, *node) for node in nodes]
        output = place % fitted.booster.num_model_per_iteration()
        yield Tree(output, list(map(float, fields["leaf_value"])), splits)


def _split(
    fields: dict[str, list[str]], feature: int, kind: int, left: int, right: int, threshold: str
) -> Split:
    if kind & _IS_CATEGORICAL:
        start, end = map(int, fields["cat_boundaries"][int(threshold) :][:2])
        words = np.array(fields["cat_threshold"][start:end], dtype="<u4")
        members = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
        return Split(feature, members.tolist(), left, right, False)
    if (gap := kind >> 2 & 3) == _ZERO_IS_GAP:
        raise ValueError("zero_as_missing. Remove that parameter")
    missing_passes = float(threshold) >= 0 if gap == _NO_GAP else bool(kind & _MISSING_GOES_LEFT)
    return Split(feature, float(threshold), left, right, missing_passes)
