"""What the label column asks for: the task and its classes."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord import boosters, metrics
from coord.base import limits
from coord.data import columns
from coord.data.columns import Column
from coord.errors import InputError, listed, quoted
from coord.schema import Spec, Task
from coord.storage import Matrix

# A word for "missing" is a class if this many rows have it, unless the other classes are answers.
LEAST_ROWS, LEAST_SHARE = 5, 0.05
_WORDS = ("NA", "N/A", "n/a", "null", "NULL")
_ANSWERS = {"y", "n", "yes", "no", "t", "f", "true", "false", "pos", "neg", "positive", "negative"}
_OBJECTIVE_KEYS = ("objective", "objective_type", "app", "application", "loss", "loss_function")

Repeats = np.ndarray | None  # If the cells stand for a longer column: how many rows have each.


def implied(spec: Spec) -> tuple[Task | None, bool | None]:
    """The task if it is certain, and whether the label holds classes if that is."""
    named = [value for k, value in spec.params.items() if k.rpartition(".")[2] in _OBJECTIVE_KEYS]
    hinted = boosters.task_of(named[0]) if named else None
    if spec.task or (spec.metric or "").startswith("ndcg") or hinted == "ranking":
        return spec.task or "ranking", None
    wants_classes = metrics.wants_classes(spec.metric)
    if wants_classes is None and named and str(named[0]) in boosters.METRICS:
        return None, False  # Counts may have as few values as classes do.
    return None, wants_classes


def spelt_as_missing(
    name: str, array: pa.ChunkedArray, spec: Spec, repeats: Repeats = None
) -> list[str]:
    """The classes that are spelt like a missing cell, as NA is for North America."""
    assert spec.data
    if not columns.is_text(array) or columns.cells_of(name, array) != "text":
        return []
    cells = columns.cleaned(array, keep=columns.MISSING)
    values = pc.unique(cells)
    sums = np.bincount(np.asarray(pc.index_in(cells, values)), repeats)
    counts = {one: n for one, n in zip(values.to_pylist(), sums, strict=True) if one is not None}
    others = {one.lower() for one in counts if one not in columns.MISSING}
    if name in spec.data.categorical:
        return [one for one in columns.MISSING if one in counts]
    if others <= _ANSWERS or (len(others) == 2 and is_binary(spec)):
        return []
    least = max(LEAST_ROWS, LEAST_SHARE * sums.sum())
    return [word for word in _WORDS if counts.get(word, 0) >= least]


def is_binary(spec: Spec) -> bool:
    has_positive = spec.data is not None and spec.data.positive is not None
    only_binary = set(metrics.names_for("binary")) - set(metrics.names_for("multiclass"))
    return spec.task == "binary" or has_positive or spec.metric in only_binary


def understand(
    name: str,
    array: pa.ChunkedArray,
    task: Task | None,
    wants_classes: bool | None,
    keep: Collection[str] = (),
    repeats: Repeats = None,
    merge: Callable[[Column, dict[str, float]], Column] | None = None,
) -> tuple[Column, Task]:
    """The label's encoding and the task. `wants_classes` is what the metric implies.

    `merge` makes one class of several spellings, given the rows of each.
    """
    cells = columns.cells_of(name, array)
    if cells == "text":
        columns.check_text(name, array)
    if task is not None:
        wants_classes = task in ("binary", "multiclass")
    plain = Column(name=name, cells=cells)
    if cells == "duration":
        if wants_classes:
            raise InputError(f"{quoted(name)} holds durations. Use regression, or name classes.")
        return plain, task or "regression"
    if cells == "number":
        numbers = plain.encode(array)
        if np.abs(numbers).max() >= np.finfo(np.float32).max:
            raise InputError(f"{quoted(name)} holds an infinite value. Remove those rows.")
        wants_classes = _are_classes(numbers, repeats) if wants_classes is None else wants_classes
    if wants_classes is False:
        if cells not in ("number", "boolean"):
            raise InputError(
                f"{quoted(name)} holds {cells}, and {task or 'regression'} needs numbers. "
                "Choose another label, task or metric."
            )
        return plain, task or "regression"
    if cells == "time":
        raise InputError(f"{quoted(name)} holds times of day. Write numbers there, such as hours.")
    label = columns.fit(name, array, cells, as_category=True, keep=keep)
    if merge and label.cells == "text":
        rows = np.bincount(label.encode(array).astype(np.intp), repeats)
        label = merge(label, dict(zip(label.categories or (), rows.tolist(), strict=True)))
    classes = label.categories or []
    if len(classes) < 2:
        raise InputError(f"{quoted(name)} is always {listed(classes)}. Add rows of another class.")
    if len(classes) > limits.CLASSES or (task == "binary" and len(classes) > 2):
        raise InputError(
            f"{quoted(name)} has {len(classes)} classes ({listed(classes, 4)}), and "
            f"{task or 'multiclass'} takes {2 if task == 'binary' else limits.CLASSES} at most. "
            "Choose another label or task."
        )
    return label, task or ("binary" if len(classes) == 2 else "multiclass")


def wants_the_rarer(spec: Spec) -> bool:
    """As the positive class, unless the study names one."""
    is_named = spec.data is not None and spec.data.positive is not None
    return not is_named and (metrics.is_one_sided(spec.metric) or spec.final.costs is not None)


def rarer(label: Column, array: pa.ChunkedArray, repeats: Repeats = None) -> str:
    """Of two classes. If they tie, the second."""
    assert label.categories
    return label.categories[int(np.average(label.encode(array), weights=repeats) <= 0.5)]


def with_positive(label: Column, task: Task, positive: str | None) -> Column:
    """The positive class is the second."""
    if positive is None:
        return label
    if task != "binary" or not label.categories:
        raise InputError(f"the task is {task}, and only binary has a positive class. Remove it.")
    code = label.encode(pa.chunked_array([[positive]]))[0]
    if np.isnan(code):
        raise InputError(f"no label is {quoted(positive)}. Use one of {listed(label.categories)}.")
    return label if code else label.model_copy(update={"categories": label.categories[::-1]})


def check_classes(label: Column, train: Matrix, valid: Matrix, where: str) -> None:
    """Rows of weight 0 count for nothing."""
    known, found = (
        np.unique(rows.y if rows.weight is None else rows.y[rows.weight > 0]).astype(int)
        for rows in (train, valid)
    )
    names = label.categories or []
    if len(found) < 2:
        raise InputError(
            f"{where} has only one class, {listed(names[code] for code in found)}, so it "
            "cannot rank models. Give it rows of at least two, or split another way."
        )
    if len(absent := np.setdiff1d(found, known)):
        raise InputError(
            f"{where} has the label {listed(names[code] for code in absent)}, which train lacks. "
            "Remove those rows, or split another way."
        )


def _are_classes(numbers: np.ndarray, repeats: Repeats = None) -> bool:
    values, counts = np.unique(numbers, return_counts=True)
    if repeats is not None:
        counts = np.bincount(np.searchsorted(values, numbers), repeats)
    if len(values) <= 2:
        return True
    if (values % 1).any():
        return False
    if len(values) <= 10:
        return bool(counts.sum() >= 5 * len(values))
    # Counts and ages thin out at their ends. Numbered classes have no gaps and no such tail.
    is_numbered = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(len(values) <= 100 and is_numbered and counts.min() >= max(5, counts.max() / 20))
