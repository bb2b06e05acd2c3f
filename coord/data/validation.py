"""Split a study's training table as its keys ask, and say how."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from coord.data import cell_types, columns, copies, splitting
from coord.data.roles import Roles
from coord.data.times import spelt
from coord.errors import InputError, listed, quoted
from coord.schema import Config, Data, Note
from coord.storage import Matrix

FEWEST_SPAN_ROWS = 2


@dataclass(frozen=True)
class ToSplit:
    """What the split needs to know of each of train's rows."""

    table: pa.Table  # It has at least the columns of groups, times, folds and weights that count.
    classes: np.ndarray  # All 0 if the task has none.
    prints: np.ndarray | None = None  # A hash of each row, if copies are to stay together.
    chooses_folds: bool = False  # Whether to try folds before a holdout.


@dataclass(frozen=True)
class Split:
    """It has a `fold` for each row, or rows to hold out; or neither, if data.valid has them."""

    way: str = "given in data.valid"
    is_valid: np.ndarray | None = None
    fold: np.ndarray | None = None
    cluster: np.ndarray | None = None  # For `Matrix.cluster`.
    order: np.ndarray | None = None  # If set, the arrays above are for the rows in this order.
    notes: list[Note] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)  # As in `DataPlan`.
    periods: list[Config] = field(default_factory=list)

    def clustered(self, rows: Matrix, picked: np.ndarray | slice) -> Matrix:
        """Give `rows` their clusters. They are the `picked` ones of all that were split."""
        if self.cluster is None:
            return rows
        return replace(rows, cluster=self.cluster[picked].astype(np.float64))


def is_left_to_coord(data: Data) -> bool:
    """Say whether coord chooses which of train's rows validate."""
    return not data.fold and bool(data.folds or not data.valid)


def split(train: ToSplit, data: Data, roles: Roles, seed: int) -> Split:
    times = roles.times(train.table)
    if times is None or not (data.gap or data.window):
        return _split(train, times, data, roles, seed)
    order = np.argsort(times, kind="stable")
    by_time = replace(train, table=train.table.take(order), classes=train.classes[order])
    return replace(_split(by_time, times[order], data, roles, seed), order=order)


def by_fold(train: Matrix) -> Matrix:
    """Return the rows that folds hold out, each fold's together."""
    assert train.fold is not None
    order = np.argsort(train.fold, kind="stable")
    return replace(train, by_fold=None).take(order[train.fold[order] >= 0])


def _split(train: ToSplit, times: np.ndarray | None, data: Data, roles: Roles, seed: int) -> Split:
    table = train.table
    groups = roles.groups(table)
    if data.fold:
        return _in_folds(_given_folds(table, data.fold), f"by {quoted(data.fold)}")
    if not is_left_to_coord(data):
        return Split()
    way = _way(roles, train.classes)
    if train.prints is not None and times is None:  # A split by time keeps copies together anyway.
        groups = copies.grouped(train.prints, groups)
        way += ", with copies of a row together"
    rows = splitting.Rows(train.classes, groups, times, data.holdout)
    if not roles.chosen:
        _refuse_long_groups(table, roles, rows)
    cluster = splitting.clusters(rows)
    fold = _folds(train, rows, data, roles, seed)
    if fold is None:
        is_valid = _held_out(rows, roles, seed)
        way = f"{is_valid.sum():,} rows of train are held out to validate, {way}"
        result = Split(way, is_valid, notes=[Note(f"No data.valid: {way}.")])
        fold = is_valid.view(np.int8) - 1  # One fold, and -1 for the rows that train.
    else:
        result = _in_folds(fold, way)
    if times is None:
        return replace(result, cluster=cluster)
    spans = _spans(times, fold, data.gap or 0, data.window) if data.gap or data.window else []
    periods = _periods(table, roles, times, fold, spans)
    return replace(result, cluster=cluster, spans=spans, periods=periods)


def _given_folds(table: pa.Table, name: str) -> np.ndarray:
    cells = table[name]
    column = columns.fit(name, cells, cell_types.cells_of(name, cells), as_category=True)
    return splitting.given(column.encode(cells))


def _folds(
    train: ToSplit, rows: splitting.Rows, data: Data, roles: Roles, seed: int
) -> np.ndarray | None:
    """Return each row's fold, or None if a holdout is to be used."""
    if data.folds:
        return splitting.folds(rows, data.folds, seed)
    if train.chooses_folds:
        return splitting.most_folds(rows, roles.weights(train.table), seed)
    if data.gap or data.window:  # Only a fold can train on a span.
        return splitting.held_out(rows, seed) - 1
    return None


def _held_out(rows: splitting.Rows, roles: Roles, seed: int) -> np.ndarray:
    is_valid = splitting.held_out(rows, seed)
    if not is_valid.any():
        raise InputError("too few rows or groups to split. Add some or set data.valid.")
    if "time" in roles.chosen:
        # Train gets back half the rows of each class that only the latest rows have.
        for code in np.setdiff1d(rows.classes[is_valid], rows.classes[~is_valid]):
            is_valid[np.flatnonzero(rows.classes == code)[::2]] = False
    return is_valid


def _in_folds(fold: np.ndarray, way: str) -> Split:
    count = int(fold.max()) + 1
    folds = f"{count} folds" if count > 1 else f"{count} fold"
    way = f"{folds} of train, {way}"
    return Split(way, fold=fold.astype(float), notes=[Note(f"Validation: {way}.")])


def _way(roles: Roles, classes: np.ndarray) -> str:
    ways = []
    if roles.time:
        ways.append(f"the latest by {listed(roles.time_columns)}")
    if roles.group:
        ways.append(f"in whole groups of {quoted(roles.group)}")
    if ways:
        return ", ".join(ways)
    return "stratified by class" if classes.any() else "at random"


def _refuse_long_groups(table: pa.Table, roles: Roles, rows: splitting.Rows) -> None:
    groups = splitting.long_groups(rows)
    if not len(groups):
        return
    assert rows.groups is not None
    first_rows = np.unique(rows.groups, return_index=True)[1]
    names = roles.keys(table).take(first_rows[groups]).to_pylist()
    raise InputError(
        f"groups of {quoted(roles.group)} span most of {quoted(roles.time)}: "
        f"{listed(names, 3)} have {np.isin(rows.groups, groups).mean():.0%} of the rows, which "
        "all count as the latest. If you will predict for groups that train has, remove "
        "data.group. If for new ones, remove data.time."
    )


def _spans(
    times: np.ndarray, fold: np.ndarray, gap: float, window: float | None
) -> list[tuple[int, int]]:
    """Return the run of rows that each fold, and last a refit, trains on. `times` are sorted."""
    spans = []
    for number in range(int(fold.max()) + 1):
        edge = times[fold == number].min() - gap
        start = 0 if window is None else np.searchsorted(times, edge - window)
        stop = np.searchsorted(times, edge)
        if stop - start < FEWEST_SPAN_ROWS:
            raise InputError(
                f"fold {number + 1} has no rows to train on. Lower data.gap, or raise data.window."
            )
        spans.append((int(start), int(stop)))
    refit_start = 0 if window is None else np.searchsorted(times, times[-1] - window, "right")
    return [*spans, (int(refit_start), len(times))]


def _periods(
    table: pa.Table, roles: Roles, times: np.ndarray, fold: np.ndarray, spans: list[tuple[int, int]]
) -> list[Config]:
    """Return the first and last times, and the rows, that each fold trains on and holds out."""
    assert roles.time
    are_days = cell_types.cells_of(roles.time, table[roles.time]) != "number"
    parts = len(roles.time_columns)
    periods = []
    for number in range(int(fold.max()) + 1):
        trained = times[slice(*spans[number])] if spans else times[fold < number]
        period: Config = {}
        for name, of_set in ("train", trained), ("valid", times[fold == number]):
            period[f"{name}_from"] = spelt(of_set.min(), parts, are_days)
            period[f"{name}_to"] = spelt(of_set.max(), parts, are_days)
            period[f"{name}_rows"] = len(of_set)
        periods.append(period)
    return periods
