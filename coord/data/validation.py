"""Part a study's training table as its keys ask, and say how."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from coord.data import columns, copies, splitting
from coord.data.roles import Roles
from coord.data.times import spelt
from coord.errors import InputError, listed, quoted
from coord.schema import Config, Data, Note
from coord.storage import Matrix


@dataclass
class Split:
    """With a `fold` for each row, or rows to hold out; with neither, if data.valid has them."""

    is_valid: np.ndarray | None = None
    fold: np.ndarray | None = None
    cluster: np.ndarray | None = None  # For `Matrix.cluster`.
    way: str = "given in data.valid"
    notes: list[Note] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)
    periods: list[Config] = field(default_factory=list)


def split(
    table: pa.Table,
    data: Data,
    roles: Roles,
    classes: np.ndarray,
    seed: int,
    bags: bool,
    prints: np.ndarray | None = None,
) -> tuple[pa.Table, Split]:
    """The table, in the order that the split means. If it `bags`, coord chooses a blend's folds.

    With the rows' `prints`, copies stay together. Under a split by time they do anyway.
    """
    if (times := roles.times(table)) is not None and (data.gap or data.window):
        order = np.argsort(times, kind="stable")
        table, times, classes = table.take(order), times[order], classes[order]
    groups, way = roles.groups(table), _way(roles, classes)
    if prints is not None and times is None:
        groups = copies.grouped(prints, groups)
        way += ", with copies of a row together"
    rows, found = splitting.Rows(classes, groups, times, data.holdout), Split()
    if name := data.fold:
        column = columns.fit(name, table[name], columns.cells_of(name, table[name]), True)
        given = splitting.given(column.encode(table[name]))
        return table, _in_folds(found, given, f"by {quoted(name)}")
    if data.valid and not data.folds:
        return table, found
    if not roles.chosen:
        _refuse_long_groups(table, roles, rows)
    found.cluster, fold = splitting.clusters(rows), None
    if data.folds:
        fold = splitting.folds(rows, data.folds, seed)
    elif bags:
        fold = splitting.for_blend(rows, roles.weights(table), seed)
    elif data.gap or data.window:
        fold = splitting.held_out(rows, seed) - 1
    if fold is not None:
        _in_folds(found, fold, way)
    else:
        if not (is_valid := splitting.held_out(rows, seed)).any():
            raise InputError("too few rows or groups to split. Add some or set data.valid.")
        if "time" in roles.chosen:
            _train_on_every_class(is_valid, classes)
        found.is_valid, fold = is_valid, is_valid.view(np.int8) - 1
        found.way = f"{is_valid.sum():,} rows of train are held out to validate, {way}"
        found.notes.append(Note(f"No data.valid: {found.way}."))
    if times is not None and (name := roles.time):
        if data.gap or data.window:
            found.spans = _spans(times, fold, data.gap or 0, data.window)
        are_days = columns.cells_of(name, table[name]) != "number"
        for number in range(int(fold.max()) + 1):
            trained = times[slice(*found.spans[number]) if found.spans else fold < number]
            held = times[fold == number]
            found.periods.append(_described(trained, held, len(roles.time_columns), are_days))
    return table, found


def _way(roles: Roles, classes: np.ndarray) -> str:
    parts = []
    if roles.time:
        parts.append(f"the latest by {listed(roles.time_columns)}")
    if roles.group:
        parts.append(f"in whole groups of {quoted(roles.group)}")
    return ", ".join(parts) or ("stratified by class" if classes.any() else "at random")


def _train_on_every_class(is_valid: np.ndarray, classes: np.ndarray) -> None:
    """Hand back to train half the rows of each class that only the latest rows have."""
    for code in np.setdiff1d(classes[is_valid], classes[~is_valid]):
        is_valid[np.flatnonzero(classes == code)[::2]] = False


def by_fold(train: Matrix) -> Matrix:
    """The rows that folds hold out, each fold's together."""
    assert train.fold is not None
    order = np.argsort(train.fold, kind="stable")
    return replace(train, by_fold=None).take(order[train.fold[order] >= 0])


def _in_folds(found: Split, fold: np.ndarray, way: str) -> Split:
    count, found.fold = int(fold.max()) + 1, fold.astype(float)
    found.way = f"{count} fold{'s' * (count > 1)} of train, {way}"
    found.notes.append(Note(f"Validation: {found.way}."))
    return found


def _refuse_long_groups(table: pa.Table, roles: Roles, rows: splitting.Rows) -> None:
    if not len(groups := splitting.long_groups(rows)):
        return
    assert rows.groups is not None
    firsts = np.unique(rows.groups, return_index=True)[1]
    names = roles.keys(table).take(firsts[groups]).to_pylist()
    raise InputError(
        f"groups of {quoted(roles.group)} span most of {quoted(roles.time)}: "
        f"{listed(names, 3)} have {np.isin(rows.groups, groups).mean():.0%} of the rows, which "
        "all count as the latest. If you will predict for groups that train has, remove "
        "data.group. If for new ones, remove data.time."
    )


def _spans(
    times: np.ndarray, fold: np.ndarray, gap: float, window: float | None
) -> list[tuple[int, int]]:
    """For rows in order of time: each fold's, and last those that a refit trains on."""
    found = []
    for number in range(int(fold.max()) + 1):
        edge = times[fold == number].min() - gap
        start = 0 if window is None else np.searchsorted(times, edge - window)
        if (stop := np.searchsorted(times, edge)) - start < 2:
            raise InputError(
                f"fold {number + 1} has no rows to train on. Lower data.gap, or raise data.window."
            )
        found.append((int(start), int(stop)))
    latest = 0 if window is None else np.searchsorted(times, times[-1] - window, "right")
    return [*found, (int(latest), len(times))]


def _described(trained: np.ndarray, held: np.ndarray, parts: int, are_days: bool) -> Config:
    """Of one fold, from the times of its rows."""
    found: Config = {}
    for name, times in ("train", trained), ("valid", held):
        found[f"{name}_from"] = spelt(times.min(), parts, are_days)
        found[f"{name}_to"] = spelt(times.max(), parts, are_days)
        found[f"{name}_rows"] = len(times)
    return found
