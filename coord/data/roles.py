"""The columns that are not features: the label, weights, margins, groups and times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns, tables, times
from coord.data.columns import Cells, Column
from coord.data.readers.request import Request
from coord.errors import InputError, listed, located, quoted, suggest
from coord.schema import Data, Task
from coord.storage import Matrix

MOST_GRADE = 30  # The boosters' gains of 2^label - 1 end here.
LONGEST_QUERY = 10_000  # LightGBM's limit.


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
        names, source = table.column_names, tables.name_of(data.train)
        label, group = data.label or request.own_label, data.group or request.own_group
        if label is None:
            raise InputError(f"data.label: name the column to predict: one of {listed(names, 30)}.")
        if group not in names and request.own_group and str(group).endswith("query"):
            group = request.own_group  # It names the .query file.
        apart: dict[str, Sequence[str | None]]
        apart = {"label": [label], "weight": [data.weight], "margin": data.margin, "group": [group]}
        apart["fold"] = [data.fold]
        gaps = list(data.missing) if isinstance(data.missing, dict) else []
        others: dict[str, Sequence[str | None]]
        others = {"time": data.times, "drop": data.drop, "categorical": data.categorical}
        others |= {"text": data.text, "keep": data.keep}
        for key, wanted in (apart | others | {"missing": gaps}).items():
            for name in wanted:
                if name is not None and name not in names:
                    raise InputError(
                        f"data.{key}: {source} has no column {quoted(name)}. {suggest(name, names)}"
                    )
                if name == label and key not in ("label", "categorical", "missing", "keep"):
                    raise InputError(f"data.{key}: {quoted(label)} is the label. Take it out.")
        taken = {name for wanted in (*apart.values(), data.drop) for name in wanted}
        for name in set(data.keep) & set(data.drop):
            raise InputError(f"data.keep: {quoted(name)} is in data.drop too. Take it out of one.")
        if group in data.keep:
            taken.remove(group)
        features = [name for name in names if name not in taken]
        if not features:
            raise InputError(
                f"data.train: {source}: it has no column to learn from. Add one, or shorten "
                "data.drop."
            )
        return cls(label, data.weight, data.margin, group, None, features).with_time(data.times)

    def with_time(self, parts: list[str]) -> Self:
        return replace(self, time=next(iter(parts), None), finer_times=tuple(parts[1:]))

    @property
    def time_columns(self) -> list[str]:
        return [self.time, *self.finer_times] if self.time else []

    @property
    def splitting_columns(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.group, *self.time_columns])))

    def kinds(self, time: Cells | None) -> dict[str, Cells]:
        named: list[tuple[str | None, Cells | None]]
        named = [(self.weight, "number"), (self.group, "text"), (self.time, time)]
        return {name: kind for name, kind in named if name and kind}

    def weights(self, table: pa.Table) -> np.ndarray | None:
        if not self.weight:
            return None
        weights = self.unchecked_weights(table)
        if weights.min() < 0 or not weights.any():
            raise InputError(
                f"the weights in {quoted(self.weight)} go from {weights.min():g} to "
                f"{weights.max():g}. Make them 0 or more, and not all 0."
            )
        return weights

    def unchecked_weights(self, table: pa.Table) -> np.ndarray:
        return columns.finite(str(self.weight), _column(table, str(self.weight), "weight"))

    def keys(self, table: pa.Table) -> pa.ChunkedArray:
        """Each row's group, as text."""
        cells = columns.cleaned(_column(table, str(self.group), "group"))
        if cells.null_count and "group" not in self.chosen:
            raise InputError(
                f"{cells.null_count:,} rows have no {quoted(self.group)}, their group. Fill it in, "
                "or remove them."
            )
        keys = cells.cast(pa.string())
        return pc.utf8_lower(keys) if "group" in self.chosen else keys

    def groups(self, table: pa.Table) -> np.ndarray | None:
        """Numbered in the order that they first appear. A row with none is a group of its own."""
        if not self.group:
            return None
        keys = self.keys(table)
        known = pc.unique(keys.drop_null())
        groups = np.asarray(pc.index_in(keys, known).fill_null(-1)).copy()
        is_alone = groups < 0
        groups[is_alone] = len(known) + np.arange(np.count_nonzero(is_alone))
        return groups

    def times(self, table: pa.Table) -> np.ndarray | None:
        """A row with none counts among the earliest."""
        if not self.time:
            return None
        found = times.joined([self._time_part(table, name) for name in self.time_columns])
        is_gap = np.isnan(found)
        if is_gap.any() and "time" not in self.chosen:
            raise InputError(
                f"{is_gap.sum():,} rows have no {listed(self.time_columns)}. "
                "Fill it in or drop them."
            )
        return np.where(is_gap, np.fmin.reduce(found, initial=np.inf), found)

    def _time_part(self, table: pa.Table, name: str) -> np.ndarray:
        cells = _column(table, name, "time")
        kind = columns.cells_of(name, cells)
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

    def check(self, task: Task, classes: int) -> None:
        wanted = classes if task == "multiclass" else 1
        if self.margin and len(self.margin) != wanted:
            raise InputError(
                f"data.margin: {task} takes {wanted} column(s) here, and got {len(self.margin)}. "
                "Name one, or for several classes one for each, in their sorted order."
            )
        if task == "ranking" and not self.group:
            raise InputError(
                "data.group: ranking needs each row's query. Name that column, or put a .query "
                "file beside the table."
            )


def _column(table: pa.Table, name: str, key: str) -> pa.ChunkedArray:
    if name not in table.column_names:
        raise InputError(f"it lacks {quoted(name)}, the {key}. Add that column.")
    return table[name]


def by_query(rows: Matrix) -> Matrix:
    """With each query's rows together, as the boosters need them."""
    assert rows.group is not None
    if (np.diff(rows.group) < 0).any():
        rows = rows.take(np.argsort(rows.group, kind="stable"))
    sizes = rows.query_sizes
    assert rows.group is not None and sizes is not None
    with located("ranking"):
        if len(odd := rows.y[(rows.y % 1 != 0) | (rows.y < 0) | (rows.y > MOST_GRADE)]):
            raise InputError(f"a label is {odd[0]:g}. Grade rows from 0 up to {MOST_GRADE}, whole.")
        if sizes.max() > LONGEST_QUERY:
            raise InputError(f"a query has over {LONGEST_QUERY:,} rows, the limit. Sample them.")
        is_within = np.diff(rows.group) == 0
        if not np.diff(rows.y)[is_within].any():
            raise InputError("no query has rows of two grades. Check data.group and data.label.")
        if rows.weight is not None and np.diff(rows.weight)[is_within].any():
            raise InputError("weights differ within a query. Give all its rows the same.")
    return rows
