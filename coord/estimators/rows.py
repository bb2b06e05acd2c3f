"""What `fit` is given for each row beside `X`, and the study's `data` that holds it all."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas
import pyarrow as pa
from sklearn import utils
from sklearn.utils import validation

from coord.errors import listed
from coord.estimators.errors import BadInput
from coord.schema import Config
from coord.schema.specfile import SparseFrame

_NAMES_BESIDE_A_MATRIX = "weight", "qid"  # What a study calls its weights and groups.


@dataclass(frozen=True)
class Rows:
    table: Any  # Arrow's, or a CSR matrix.
    label_name: str
    labels: pa.Array
    weights: np.ndarray | None
    groups: np.ndarray | None

    def as_data(self) -> Config:
        """Return the keys under a study's `data` that give these rows."""
        data: Config = {"label": self.label_name}
        if not isinstance(self.table, pa.Table):
            labels = self.labels.to_numpy(zero_copy_only=False)
            data["train"] = SparseFrame(self.table, labels, self.weights, self.groups)
            return data
        table = self.table.append_column(self.label_name, self.labels)
        for key, cells in ("weight", self.weights), ("group", self.groups):
            if cells is not None:
                data[key] = unused_name(key, table)
                # Before the label, where a stored study's fingerprint has the weights.
                table = table.add_column(table.num_columns - 1, data[key], pa.array(cells))
        data["train"] = table
        return data


def unused_name(name: str, table: Any) -> str:
    """Return the name, with as many underscores as keep it apart from the table's columns."""
    names = getattr(table, "column_names", _NAMES_BESIDE_A_MATRIX)
    taken = {column.casefold() for column in names}
    while name.casefold() in taken:
        name += "_"
    return name


def label_name(y: Any, table: Any) -> str:
    name = None if isinstance(y, Mapping) else getattr(y, "name", None)
    is_usable = isinstance(name, str) and name.strip()
    return unused_name(str(name) if is_usable else "label", table)


def checked_labels(y: Any) -> np.ndarray:
    if y is None:
        raise BadInput("It requires y to be passed, but the target y is None.")
    labels: np.ndarray = validation.column_or_1d(y, warn=True)
    utils.assert_all_finite(labels, input_name="y")
    return labels


def require_label_for_each_row(table: Any, labels: np.ndarray) -> None:
    rows = table.shape[0]
    if len(labels) != rows:
        raise BadInput(f"X and y have inconsistent numbers of samples: {rows}, {len(labels)}.")
    if rows < 2:
        raise BadInput(f"Got {rows} sample(s), and a study needs rows to validate on.")


def checked_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = validation.check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (rows,) or not weights.any():
        raise BadInput("sample_weight needs a weight for each row, and not all zero.")
    return np.asarray(weights, dtype=np.float64)


def group_codes(groups: Any, rows: int) -> np.ndarray | None:
    """Return a number for each row's group, so that no spelling is read as a gap or as another."""
    if groups is None:
        return None
    cells = np.asarray(groups, dtype=object)
    if cells.shape not in ((rows,), (rows, 1)):
        raise BadInput(f"groups has the shape {cells.shape}. Give one for each of {rows:,} rows.")
    codes, distinct = pandas.factorize(cells.ravel())
    gaps = np.count_nonzero(codes < 0)
    if gaps:
        raise BadInput(f"groups: {gaps:,} row(s) have none. Fill it in, or remove those rows.")
    if len(distinct) < 2:
        raise BadInput("groups: all rows are in one, so none can be held out. Give two or more.")
    return np.asarray(codes)


def class_weights(class_weight: Any, classes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return what a row of each class counts for, as scikit-learn means `class_weight`."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.asarray(sizes.sum() / (len(classes) * sizes))
    if not isinstance(class_weight, Mapping):
        raise BadInput(
            f'class_weight: got {class_weight!r}. Use None, "balanced", or a dict of weights by '
            "label."
        )
    labels = classes.tolist()
    unknown = [key for key in class_weight if key not in labels]
    # Beside a weight for every class, another is no slip: a fold's rows may lack a rare class.
    if unknown and not all(label in class_weight for label in labels):
        raise BadInput(
            f"class_weight: y has no class {unknown[0]!r}. Use its labels: "
            f"{listed(list(map(str, labels)))}."
        )
    weights = [class_weight.get(label, 1) for label in labels]
    for label, weight in zip(labels, weights, strict=True):
        is_number = isinstance(weight, int | float | np.number)
        if not is_number or not 0 <= weight < np.inf:
            raise BadInput(f"class_weight: {label!r} has {weight!r}. Give a number of 0 or more.")
    if not any(weights):
        raise BadInput("class_weight: every class has 0. Give some a weight.")
    return np.array(weights, dtype=np.float64)
