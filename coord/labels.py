"""What the label column asks for: the task, and a split that suits it."""

import numpy as np
import pyarrow as pa

from coord import columns
from coord.columns import Column
from coord.errors import InputError, listed, quoted
from coord.spec import Task

MOST_CLASSES = 1000
VALID_SHARE = 0.2


def understand(
    name: str, array: pa.ChunkedArray, task: Task | None, wants_classes: bool | None
) -> tuple[Column, Task]:
    """The label's encoding and the task. `wants_classes` is what the metric implies."""
    cells = columns.cells_of(name, array)
    if cells == "text":
        columns.check_text(name, array)
    if task is not None:
        wants_classes = task != "regression"
    plain = Column(name=name, cells=cells)
    if cells == "number":
        numbers = plain.encode(array)
        if np.abs(numbers).max() >= np.finfo(np.float32).max:
            raise InputError(f"{quoted(name)} holds an infinite value. Remove those rows.")
        wants_classes = _are_classes(numbers) if wants_classes is None else wants_classes
    if wants_classes is False:
        if cells not in ("number", "boolean"):
            raise InputError(
                f"{quoted(name)} holds {cells}, and regression needs numbers. "
                "Choose another label, task or metric."
            )
        return plain, "regression"
    label = columns.fit(name, array, cells, as_category=True)
    classes = label.categories or []
    if len(classes) < 2:
        raise InputError(f"{quoted(name)} is always {listed(classes)}. Add rows of another class.")
    if len(classes) > MOST_CLASSES or (task == "binary" and len(classes) > 2):
        raise InputError(
            f"{quoted(name)} has {len(classes)} classes ({listed(classes, 4)}), and "
            f"{task or 'multiclass'} takes {2 if task == 'binary' else MOST_CLASSES} at most. "
            "Choose another label or task."
        )
    return label, task or ("binary" if len(classes) == 2 else "multiclass")


def _are_classes(numbers: np.ndarray) -> bool:
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) <= 2:
        return True
    if (values % 1).any():
        return False
    if len(values) <= 10:
        return len(numbers) >= 5 * len(values)
    # Counts and ages thin out at their ends. Numbered classes have no gaps and no such tail.
    is_numbered = values[0] in (0, 1) and (np.diff(values) == 1).all()
    return bool(len(values) <= 100 and is_numbered and counts.min() >= max(5, counts.max() / 20))


def split(strata: np.ndarray, seed: int) -> np.ndarray:
    """A mask of the validation rows: a fifth of each stratum, leaving train at least one.

    scikit-learn's splitter refuses a class of one row, and takes over a second to import.
    """
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    is_valid = np.zeros(len(strata), dtype=bool)
    for rows in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        is_valid[rows[: min(len(rows) - 1, max(1, round(len(rows) * VALID_SHARE)))]] = True
    return is_valid
