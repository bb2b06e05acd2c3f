"""Rows as CatBoost takes them."""

from collections.abc import Sequence
from dataclasses import replace

import catboost
import numpy as np

from coord.storage import Matrix

MISSING = -1  # The code of a category that is missing or unseen.


def features(x: np.ndarray, categorical: Sequence[int]) -> catboost.FeaturesData:
    """Return the one form that needs neither pandas, which a slot lacks, nor an object a number."""
    numbers = sorted(set(range(x.shape[1])) - set(categorical))
    arguments: dict[str, np.ndarray | list[str]] = {}
    if numbers:
        arguments["num_feature_data"] = np.ascontiguousarray(x[:, numbers], dtype=np.float32)
        arguments["num_feature_names"] = [f"f{column}" for column in numbers]
    if categorical:
        arguments["cat_feature_data"] = _as_words(x[:, categorical])
        arguments["cat_feature_names"] = [f"f{column}" for column in categorical]
    return catboost.FeaturesData(**arguments)


def _as_words(codes: np.ndarray) -> np.ndarray:
    """Return each category's code as text. Equal codes share one object."""
    places = np.nan_to_num(codes, nan=MISSING).astype(int) - MISSING
    words = [b"%d" % (place + MISSING) for place in range(places.max(initial=0) + 1)]
    return np.ascontiguousarray(np.array(words, dtype=object)[places])


def unlabelled(x: np.ndarray, categorical: Sequence[int], threads: int) -> catboost.Pool:
    return catboost.Pool(features(x, categorical), thread_count=threads)


def labelled(rows: Matrix, categorical: Sequence[int], threads: int) -> catboost.Pool:
    query_sizes = rows.query_sizes
    row_weight = query_weight = query = None
    if query_sizes is None:
        row_weight = rows.weight
    else:
        query = np.repeat(np.arange(len(query_sizes)), query_sizes)
        if rows.weight is not None:  # CatBoost weighs queries, and not their rows.
            last_rows = np.cumsum(query_sizes) - 1
            query_weight = np.repeat(rows.weight[last_rows], query_sizes)
    return catboost.Pool(
        features(rows.x, categorical),
        rows.y,
        weight=row_weight,
        group_id=query,
        group_weight=query_weight,
        baseline=rows.margin,
        thread_count=threads,
    )


def with_every_class(rows: Matrix, classes: int) -> Matrix:
    """Add a row of no weight for each class that the rows lack, or the model would not score it."""
    absent = np.setdiff1d(np.arange(classes, dtype=float), rows.y)
    if not len(absent):
        return rows
    if rows.weight is None:
        rows = replace(rows, weight=np.ones(len(rows.y)))
    copies_of_first = rows.take(np.zeros(len(absent), dtype=int))
    return rows.joined(replace(copies_of_first, y=absent, weight=np.zeros(len(absent))))
