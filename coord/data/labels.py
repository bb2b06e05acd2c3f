"""What the label column asks for: the task and its classes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord import boosters, metrics
from coord.base import limits
from coord.data import cell_types, columns
from coord.data.columns import Column
from coord.errors import InputError, listed, quoted
from coord.portable.values import MISSING
from coord.schema import Spec, Task
from coord.storage import Matrix

# A word for "missing" is a class if this many rows have it, unless the other classes are answers.
LEAST_ROWS = 5
LEAST_SHARE = 0.05
# Whole numbers are classes if they are few, or numbered without a gap or a thin tail.
FEW_VALUES = 10
MOST_NUMBERED = 100
ROWS_PER_CLASS = 5
MOST_IMBALANCE = 20

_MISSING_WORDS = "NA", "N/A", "n/a", "null", "NULL"
_ANSWERS = {"y", "n", "yes", "no", "t", "f", "true", "false", "pos", "neg", "positive", "negative"}
_OBJECTIVE_KEYS = "objective", "objective_type", "app", "application", "loss", "loss_function"

# Makes one class of several spellings, given the rows of each.
Merge = Callable[[Column, dict[str, float]], Column]


@dataclass(frozen=True)
class LabelCells:
    """Train's labels: a cell for each row, or fewer cells that each stand for several rows."""

    name: str
    cells: pa.ChunkedArray
    repeats: np.ndarray | None = None  # How many rows have each cell, if not one.
    kept_marks: list[str] = field(default_factory=list)  # Spellings of a gap that are classes.

    @property
    def rows(self) -> int:
        return len(self.cells) if self.repeats is None else int(self.repeats.sum())

    def filter(self, mask: np.ndarray) -> "LabelCells":
        if mask.all():
            return self
        repeats = None if self.repeats is None else self.repeats[mask]
        return replace(self, cells=self.cells.filter(mask), repeats=repeats)


def implied(spec: Spec) -> tuple[Task | None, bool | None]:
    """Return the task if it is certain, and whether the label holds classes if that is."""
    objectives = [
        value for key, value in spec.params.items() if key.rpartition(".")[2] in _OBJECTIVE_KEYS
    ]
    if spec.task:
        return spec.task, None
    has_ranking_objective = objectives and boosters.task_of(objectives[0]) == "ranking"
    if has_ranking_objective or (spec.metric or "").startswith("ndcg"):
        return "ranking", None
    wants_classes = metrics.wants_classes(spec.metric)
    if wants_classes is None and objectives and str(objectives[0]) in boosters.METRICS:
        return None, False  # Counts may have as few values as classes do.
    return None, wants_classes


def is_binary(spec: Spec) -> bool:
    """Say whether the study's keys go only with two classes."""
    only_binary = set(metrics.names_for("binary")) - set(metrics.names_for("multiclass"))
    return spec.task == "binary" or _names_the_positive(spec) or spec.metric in only_binary


def wants_the_rarer(spec: Spec) -> bool:
    """Say whether the rarer of two classes is to be the positive one."""
    cares = metrics.is_one_sided(spec.metric) or spec.final.costs is not None
    return cares and not _names_the_positive(spec)


def spelt_as_missing(label: LabelCells, spec: Spec) -> list[str]:
    """Return the classes that are spelt like a missing cell, as NA is for North America."""
    assert spec.data
    if not cell_types.is_text(label.cells):
        return []
    if cell_types.cells_of(label.name, label.cells) != "text":
        return []
    cells = cell_types.cleaned(label.cells, keep=MISSING)
    values = pc.unique(cells)
    sums = np.bincount(np.asarray(pc.index_in(cells, values)), label.repeats)
    counts = dict(zip(values.to_pylist(), sums, strict=True))
    counts.pop(None, None)
    if label.name in spec.data.categorical:
        return [mark for mark in MISSING if mark in counts]
    others = {value.lower() for value in counts if value not in MISSING}
    if others <= _ANSWERS or (len(others) == 2 and is_binary(spec)):
        return []
    least = max(LEAST_ROWS, LEAST_SHARE * label.rows)
    return [word for word in _MISSING_WORDS if counts.get(word, 0) >= least]


def understand(
    label: LabelCells, task: Task | None, wants_classes: bool | None, merge: Merge | None = None
) -> tuple[Column, Task]:
    """Return the label's encoding and the task. `wants_classes` is what the metric implies."""
    name = label.name
    kind = cell_types.cells_of(name, label.cells)
    if kind == "text":
        cell_types.check_text(name, label.cells)
    if task is not None:
        wants_classes = task in ("binary", "multiclass")
    as_numbers = Column(name=name, cells=kind)
    if kind == "duration":
        if wants_classes:
            raise InputError(f"{quoted(name)} holds durations. Use regression, or name classes.")
        return as_numbers, task or "regression"
    if kind == "number":
        numbers = as_numbers.encode(label.cells)
        if np.abs(numbers).max() >= np.finfo(np.float32).max:
            raise InputError(f"{quoted(name)} holds an infinite value. Remove those rows.")
        if wants_classes is None:
            wants_classes = _are_classes(numbers, label.repeats)
    if wants_classes is False:
        if kind not in ("number", "boolean"):
            raise InputError(
                f"{quoted(name)} holds {kind}, and {task or 'regression'} needs numbers. "
                "Choose another label, task or metric."
            )
        return as_numbers, task or "regression"
    if kind == "time":
        raise InputError(f"{quoted(name)} holds times of day. Write numbers there, such as hours.")
    column = columns.fit(name, label.cells, kind, as_category=True, keep=label.kept_marks)
    if merge and column.cells == "text":
        rows = np.bincount(column.encode(label.cells).astype(np.intp), label.repeats)
        column = merge(column, dict(zip(column.categories or (), rows.tolist(), strict=True)))
    return column, _task_for_classes(column, task)


def rarer(column: Column, label: LabelCells) -> str:
    """Return the rarer of two classes. If they tie, it is the second."""
    assert column.categories
    first, second = column.categories
    share_of_second = np.average(column.encode(label.cells), weights=label.repeats)
    return second if share_of_second <= 0.5 else first


def with_positive(label: Column, task: Task, positive: str | None) -> Column:
    """Return the label with that class as its second, which is the positive one."""
    if positive is None:
        return label
    if task != "binary" or not label.categories:
        raise InputError(f"the task is {task}, and only binary has a positive class. Remove it.")
    code = label.encode(pa.chunked_array([[positive]]))[0]
    if np.isnan(code):
        raise InputError(f"no label is {quoted(positive)}. Use one of {listed(label.categories)}.")
    if code == 1:
        return label
    return label.model_copy(update={"categories": label.categories[::-1]})


def check_classes(label: Column, train: Matrix, valid: Matrix, where: str) -> None:
    """Refuse a validation set that has one class, or a class that train lacks."""
    names = label.categories or []
    present = _classes_in(valid)
    if len(present) < 2:
        raise InputError(
            f"{where} has only one class, {listed(names[code] for code in present)}, so it "
            "cannot rank models. Give it rows of at least two, or split another way."
        )
    untrained = np.setdiff1d(present, _classes_in(train))
    if len(untrained):
        raise InputError(
            f"{where} has the label {listed(names[code] for code in untrained)}, which train "
            "lacks. Remove those rows, or split another way."
        )


def _names_the_positive(spec: Spec) -> bool:
    return spec.data is not None and spec.data.positive is not None


def _classes_in(rows: Matrix) -> np.ndarray:
    """Return the classes of the rows that have any weight."""
    y = rows.y if rows.weight is None else rows.y[rows.weight > 0]
    return np.unique(y).astype(int)


def _task_for_classes(label: Column, task: Task | None) -> Task:
    name = quoted(label.name)
    classes = label.categories or []
    if len(classes) < 2:
        raise InputError(f"{name} is always {listed(classes)}. Add rows of another class.")
    most = 2 if task == "binary" else limits.CLASSES
    if len(classes) > most:
        raise InputError(
            f"{name} has {len(classes)} classes ({listed(classes, 4)}), and "
            f"{task or 'multiclass'} takes {most} at most. Choose another label or task."
        )
    if task:
        return task
    return "binary" if len(classes) == 2 else "multiclass"


def _are_classes(numbers: np.ndarray, repeats: np.ndarray | None) -> bool:
    values, counts = np.unique(numbers, return_counts=True)
    if repeats is not None:
        counts = np.bincount(np.searchsorted(values, numbers), repeats)
    if len(values) <= 2:
        return True
    if (values % 1).any():
        return False
    if len(values) <= FEW_VALUES:
        return bool(counts.sum() >= ROWS_PER_CLASS * len(values))
    is_numbered = values[0] in (0, 1) and (np.diff(values) == 1).all()
    # Counts and ages thin out at their ends.
    has_no_tail = counts.min() >= max(ROWS_PER_CLASS, counts.max() / MOST_IMBALANCE)
    return bool(len(values) <= MOST_NUMBERED and is_numbered and has_no_tail)
