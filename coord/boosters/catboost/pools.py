"""Rows as CatBoost takes them."""

from collections.abc import Sequence
from dataclasses import replace

import catboost
import numpy as np

from coord.storage import Matrix

MISSING = -1  # The code of a category that is missing or unseen.


def features(x: np.ndarray, categorical: Sequence[int]) -> catboost.FeaturesData:
    """The one form that needs neither pandas, which a slot lacks, nor an object for each number."""
    numbers = sorted(set(range(x.shape[1])) - set(categorical))
    parts: dict[str, np.ndarray | list[str]] = {}
    if numbers:
        parts["num_feature_data"] = np.ascontiguousarray(x[:, numbers], dtype=np.float32)
        parts["num_feature_names"] = [f"f{index}" for index in numbers]
    if categorical:
        places = np.nan_to_num(x[:, categorical], nan=MISSING).astype(int) - MISSING
        words = [b"%d" % (place + MISSING) for place in range(places.max(initial=0) + 1)]
        parts["cat_feature_data"] = np.ascontiguousarray(np.array(words, dtype=object)[places])
        parts["cat_feature_names"] = [f"f{index}" for index in categorical]
    return catboost.FeaturesData(**parts)


def unlabelled(x: np.ndarray, categorical: Sequence[int], threads: int) -> catboost.Pool:
    return catboost.Pool(features(x, categorical), thread_count=threads)


def labelled(rows: Matrix, categorical: Sequence[int], threads: int) -> catboost.Pool:
    roles = {"weight": rows.weight}
    if (sizes := rows.query_sizes) is not None:  # CatBoost weighs queries, and not their rows.
        roles = {"group_id": np.repeat(np.arange(len(sizes)), sizes)}
        if rows.weight is not None:
            roles["group_weight"] = np.repeat(rows.weight[np.cumsum(sizes) - 1], sizes)
    data = features(rows.x, categorical)
    return catboost.Pool(data, rows.y, baseline=rows.margin, thread_count=threads, **roles)


def with_every_class(rows: Matrix, classes: int) -> Matrix:
    """A model has no score for a class that its rows lack, so each gets a row of no weight."""
    absent = np.setdiff1d(np.arange(classes, dtype=float), rows.y)
    if not len(absent):
        return rows
    rows = replace(rows, weight=np.ones(len(rows.y)) if rows.weight is None else rows.weight)
    added = rows.take(np.zeros(len(absent), dtype=int))
    return rows.joined(replace(added, y=absent, weight=np.zeros(len(absent))))
