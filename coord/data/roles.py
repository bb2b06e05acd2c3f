"""The columns that are not features: the label, weights, margins, groups and times."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types, columns, tables, times
from coord.data.cell_types import Cells
from coord.data.columns import Column
from coord.data.readers.request import Request
from coord.errors import InputError, listed, located, quoted, suggest
from coord.schema import Data, Task
from coord.storage import Matrix

MOST_GRADE = 30  # The boosters' gains of 2^label - 1 end here.
LONGEST_QUERY = 10_000  # LightGBM's limit.
_MAY_NAME_THE_LABEL = "label", "categorical", "missing", "keep"  # Keys of `data`.


@dataclass(frozen=True)
class Roles:
    label: str
    weight: str | None
    margin: list[str]
    group: str | None
    time: str | None
    features: list[str]
    finer_times: tuple[str, ...] = ()  # Such as the month and the day, if `time` is the year.
    # The keys that coord chose. A column of those may have gaps: nobody was asked to fill them.
    chosen: frozenset[str] = frozenset()

    @classmethod
    def of(cls, data: Data, table: pa.Table, request: Request) -> Self:
        """Give train's columns the roles that the study, or else the file's format, names."""
        names = table.column_names
        label = data.label or request.own_label
        if label is None:
            raise InputError(f"data.label: name the column to predict: one of {listed(names, 30)}.")
        group = data.group or request.own_group
        names_the_query_file = group not in names and str(group).endswith("query")
        if request.own_group and names_the_query_file:
            group = request.own_group
        _check_names(data, names, label, group)
        taken = {label, data.weight, data.fold, *data.margin, *data.drop}
        if group in data.keep:
            taken.discard(group)
        else:
            taken.add(group)
        features = [name for name in names if name not in taken]
        if not features:
            raise InputError(
                f"data.train: {tables.name_of(data.train)}: it has no column to learn from. Add "
                "one, or shorten data.drop."
            )
        return cls(label, data.weight, data.margin, group, None, features).with_time(data.times)

    def with_time(self, parts: list[str]) -> Self:
        return replace(self, time=parts[0] if parts else None, finer_times=tuple(parts[1:]))

    @property
    def time_columns(self) -> list[str]:
        return [self.time, *self.finer_times] if self.time else []

    @property
    def splitting_columns(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.group, *self.time_columns])))

    def inspected_columns(self, data: Data) -> list[str]:
        """Return the columns to inspect. A dropped one can still show which rows go together."""
        return list(dict.fromkeys([*self.features, *data.drop, *self.splitting_columns]))

    def kinds(self, time_cells: Cells | None) -> dict[str, Cells]:
        """Return how to read the weights, groups and times of a set beside train."""
        kinds: dict[str, Cells] = {}
        if self.weight:
            kinds[self.weight] = "number"
        if self.group:
            kinds[self.group] = "text"
        if self.time and time_cells:
            kinds[self.time] = time_cells
        return kinds

    def require_label(self, names: list[str]) -> None:
        if self.label not in names:
            raise InputError(f"it lacks the label {quoted(self.label)}. Add that column.")

    def check(self, task: Task, classes: int) -> None:
        """Refuse roles that do not suit the task."""
        margins = classes if task == "multiclass" else 1
        if self.margin and len(self.margin) != margins:
            raise InputError(
                f"data.margin: {task} takes {margins} column(s) here, and got {len(self.margin)}. "
                "Name one, or for several classes one for each, in their sorted order."
            )
        if task == "ranking" and not self.group:
            raise InputError(
                "data.group: ranking needs each row's query. Name that column, or put a .query "
                "file beside the table."
            )

    def weights(self, table: pa.Table) -> np.ndarray | None:
        weights = self.unchecked_weights(table)
        if weights is not None:
            self.check_weights(weights)
        return weights

    def unchecked_weights(self, table: pa.Table) -> np.ndarray | None:
        if not self.weight:
            return None
        return columns.finite(self.weight, _column(table, self.weight, "weight"))

    def check_weights(self, weights: np.ndarray) -> None:
        if weights.min() < 0 or not weights.any():
            raise InputError(
                f"the weights in {quoted(self.weight)} go from {weights.min():g} to "
                f"{weights.max():g}. Make them 0 or more, and not all 0."
            )

    def keys(self, table: pa.Table) -> pa.ChunkedArray:
        """Return each row's group, as text."""
        assert self.group
        cells = cell_types.cleaned(_column(table, self.group, "group"))
        if "group" in self.chosen:
            return pc.utf8_lower(cells.cast(pa.string()))
        if cells.null_count:
            raise InputError(
                f"{cells.null_count:,} rows have no {quoted(self.group)}, their group. Fill it in, "
                "or remove them."
            )
        return cells.cast(pa.string())

    def groups(self, table: pa.Table) -> np.ndarray | None:
        """Number the groups in the order that they appear. A row with none is its own group."""
        if not self.group:
            return None
        keys = self.keys(table)
        known = pc.unique(keys.drop_null())
        groups = np.asarray(pc.index_in(keys, known).fill_null(-1)).copy()
        is_alone = groups < 0
        groups[is_alone] = len(known) + np.arange(np.count_nonzero(is_alone))
        return groups

    def times(self, table: pa.Table) -> np.ndarray | None:
        """Return a number for each row's time. A row with none counts among the earliest."""
        if not self.time:
            return None
        joined = times.joined([self._time_part(table, name) for name in self.time_columns])
        is_gap = np.isnan(joined)
        if is_gap.any() and "time" not in self.chosen:
            raise InputError(
                f"{is_gap.sum():,} rows have no {listed(self.time_columns)}. "
                "Fill it in or drop them."
            )
        return np.where(is_gap, np.fmin.reduce(joined, initial=np.inf), joined)

    def _time_part(self, table: pa.Table, name: str) -> np.ndarray:
        cells = _column(table, name, "time")
        kind = cell_types.cells_of(name, cells)
        values = None
        if kind == "text":
            values = times.of_text(cells)
        elif kind in ("number", "date"):
            values = Column(name=name, cells=kind).encode(cells)
        if values is None:
            raise InputError(
                f"{quoted(name)} holds {kind}, which has no order in time. Write dates like "
                "2024-12-31 there, or numbers."
            )
        is_odd = (values % 1 > 0) | (values < 0) | (values >= times.BASE)
        if name in self.finer_times and is_odd.any():
            raise InputError(
                f"{quoted(name)} holds {values[is_odd][0]:g}, which is no month, week or day. List "
                "the parts of data.time from the coarsest, or name one column."
            )
        return values


def by_query(rows: Matrix) -> Matrix:
    """Return the rows with each query's together, as the boosters need them, and check them."""
    assert rows.group is not None
    if (np.diff(rows.group) < 0).any():
        rows = rows.take(np.argsort(rows.group, kind="stable"))
    sizes = rows.query_sizes
    assert rows.group is not None and sizes is not None
    odd_labels = rows.y[(rows.y % 1 != 0) | (rows.y < 0) | (rows.y > MOST_GRADE)]
    is_within_query = np.diff(rows.group) == 0
    with located("ranking"):
        if len(odd_labels):
            raise InputError(
                f"a label is {odd_labels[0]:g}. Grade rows from 0 up to {MOST_GRADE}, whole."
            )
        if sizes.max() > LONGEST_QUERY:
            raise InputError(f"a query has over {LONGEST_QUERY:,} rows, the limit. Sample them.")
        if not np.diff(rows.y)[is_within_query].any():
            raise InputError("no query has rows of two grades. Check data.group and data.label.")
        if rows.weight is not None and np.diff(rows.weight)[is_within_query].any():
            raise InputError("weights differ within a query. Give all its rows the same.")
    return rows


def _check_names(data: Data, names: list[str], label: str, group: str | None) -> None:
    """Refuse a key that names a column that train lacks, or one that has another role."""
    by_key = {
        "label": [label],
        "weight": _as_list(data.weight),
        "margin": data.margin,
        "group": _as_list(group),
        "fold": _as_list(data.fold),
        "time": data.times,
        "drop": data.drop,
        "categorical": data.categorical,
        "text": data.text,
        "keep": data.keep,
        "missing": list(data.missing) if isinstance(data.missing, dict) else [],
    }
    for key, named in by_key.items():
        for name in named:
            if name not in names:
                raise InputError(
                    f"data.{key}: {tables.name_of(data.train)} has no column {quoted(name)}. "
                    f"{suggest(name, names)}"
                )
            if name == label and key not in _MAY_NAME_THE_LABEL:
                raise InputError(f"data.{key}: {quoted(label)} is the label. Take it out.")
    in_both = [name for name in data.keep if name in data.drop]
    if in_both:
        raise InputError(
            f"data.keep: {quoted(in_both[0])} is in data.drop too. Take it out of one."
        )


def _as_list(name: str | None) -> list[str]:
    return [] if name is None else [name]


def _column(table: pa.Table, name: str, role: str) -> pa.ChunkedArray:
    if name not in table.column_names:
        raise InputError(f"it lacks {quoted(name)}, the {role}. Add that column.")
    return table[name]
