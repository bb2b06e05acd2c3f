"""What `coord check` shows of a dataset: its sets' rows, their classes, and its features."""

import numpy as np

from coord.boosters import folds
from coord.data.encoded_data import Dataset
from coord.schema import Record
from coord.storage import Matrix


class Feature(Record):
    name: str
    type: str
    categories: int | None
    missing: int  # In all of train's file, with the rows that are held out.


class Overview(Record):
    columns: list[Feature]  # A sparse table lists none.
    rows: dict[str, int]  # By set.
    classes: dict[str, dict[str, int]]  # The rows by class and set.


def of(data: Dataset, by_first_fold: bool) -> Overview:
    """Describe the dataset. With `by_first_fold`, folds are shown as the first of them is split."""
    counts = data.class_counts
    if not counts:
        sets = _first_fold(data) if by_first_fold and data.train.fold is not None else data.sets
        counts = {name: _class_counts(data, rows) for name, rows in sets.items()}
    classes = {}
    for code, label in enumerate(data.encoding.label.categories or ()):
        classes[label] = {name: of_set[code] for name, of_set in counts.items()}
    rows = {name: sum(of_set) for name, of_set in counts.items()}
    return Overview(columns=_features(data), rows=rows, classes=classes)


def _first_fold(data: Dataset) -> dict[str, Matrix]:
    labels = data.train.labels()
    sets = data.sets
    sets["train"] = folds.trained_on(labels, 0, data.ordered, data.spans)
    sets[next(iter(data.valid))] = labels.take(np.asarray(labels.fold) == 0)
    return sets


def _class_counts(data: Dataset, rows: Matrix) -> list[int]:
    """Count the rows of each class. Without classes, all rows count as one."""
    classes = data.encoding.label.categories
    if classes is None:
        return [len(rows.y)]
    return list(np.bincount(rows.y.astype(int), minlength=len(classes)).tolist())


def _features(data: Dataset) -> list[Feature]:
    features = []
    x = data.train.with_dense_features().x
    for column, values in zip(data.encoding.features, x.T, strict=True):
        categories = None if column.categories is None else len(column.categories)
        missing = data.gaps.get(column.name)
        if missing is None:  # A preprocessor made it.
            missing = int(np.isnan(values).sum())
        features.append(
            Feature(name=column.title, type=column.kind, categories=categories, missing=missing)
        )
    return features
