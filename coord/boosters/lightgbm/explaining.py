"""SHAP values of a LightGBM model that the engine cannot hold, such as one with linear leaves."""

import re

import lightgbm
import numpy as np

from coord.boosters.lightgbm.models import Fitted
from coord.boosters.lightgbm.trees import Fields, fields_by_tree

_BASE = -1  # Its place among a row's values.


def contributions(fitted: Fitted, x: np.ndarray) -> np.ndarray:
    if not fitted.has_linear_leaves:
        return _shap_values(fitted.booster, x)
    # LightGBM explains only constant leaves, so what the slopes add is worked out apart.
    x = fitted.bounded(x)
    constant = _with_constant_leaves(fitted)
    values = _shap_values(constant, x)
    leaves = np.asarray(constant.predict(x, pred_leaf=True))
    outputs = values.shape[1]
    for place, fields in enumerate(fields_by_tree(fitted)):
        _add_slopes(values[:, place % outputs], fields, x, leaves[:, place])
    return values


def _shap_values(booster: lightgbm.Booster, x: np.ndarray) -> np.ndarray:
    values = np.asarray(booster.predict(x, pred_contrib=True))
    return values.reshape(len(x), -1, x.shape[1] + 1)


def _with_constant_leaves(fitted: Fitted) -> lightgbm.Booster:
    text = re.sub(r"\ntree_sizes=.*", "", fitted.save().decode())
    text = text.replace("\nis_linear=1", "\nis_linear=0")
    text = text.replace("[linear_tree: 1]", "[linear_tree: 0]")
    return lightgbm.Booster(model_str=text)


def _add_slopes(values: np.ndarray, fields: Fields, x: np.ndarray, leaves: np.ndarray) -> None:
    """Share what one tree's linear leaves add to their constants equally among their features.

    `values` are by row and feature, and `leaves` has the leaf that each row reaches.
    """
    if not fields.get("num_features"):
        return
    ends = np.array(fields["num_features"], dtype=int).cumsum()
    features_by_leaf = np.split(np.array(fields.get("leaf_features", []), dtype=int), ends)
    slopes_by_leaf = np.split(np.array(fields.get("leaf_coeff", []), dtype=float), ends)
    for leaf in np.unique(leaves):
        rows = np.flatnonzero(leaves == leaf)
        features = features_by_leaf[leaf]
        offset = float(fields["leaf_const"][leaf]) - float(fields["leaf_value"][leaf])
        added = np.nan_to_num(x[np.ix_(rows, features)] @ slopes_by_leaf[leaf] + offset)
        receivers = features.tolist() or [_BASE]
        for column in receivers:
            values[rows, column] += added / len(receivers)
