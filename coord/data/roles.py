"""The columns that are not features: the label, weights, margins, groups and times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns, tables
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
        others = {"time": [data.time], "drop": data.drop, "categorical": data.categorical}
        others["text"] = data.text
        for key, wanted in (apart | others | {"missing": gaps}).items():
            for name in wanted:
                if name is not None and name not in names:
                    raise InputError(
                        f"data.{key}: {source} has no column {quoted(name)}. {suggest(name, names)}"
                    )
                if name == label and key not in ("label", "categorical", "missing"):
                    raise InputError(f"data.{key}: {quoted(label)} is the label. Take it out.")
        taken = {name for wanted in (*apart.values(), data.drop) for name in wanted}
        features = [name for name in names if name not in taken]
        if not features:
            raise InputError(
                f"data.train: {source}: it has no column to learn from. Add one, or shorten "
                "data.drop."
            )
        return cls(label, data.weight, data.margin, group, data.time, features)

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
        if cells.null_count:
            raise InputError(
                f"{cells.null_count:,} rows have no {quoted(self.group)}, their group. Fill it in, "
                "or remove them."
            )
        return cells.cast(pa.string())

    def groups(self, table: pa.Table) -> np.ndarray | None:
        """Numbered in the order that they first appear."""
        if not self.group:
            return None
        keys = self.keys(table)
        return np.asarray(pc.index_in(keys, pc.unique(keys)))

    def times(self, table: pa.Table) -> np.ndarray | None:
        if not self.time:
            return None
        cells = _column(table, self.time, "time")
        if (kind := columns.cells_of(self.time, cells)) not in ("number", "date"):
            raise InputError(
                f"{quoted(self.time)} holds {kind}, which has no order in time. Write dates like "
                "2024-12-31 there, or numbers."
            )
        times = Column(name=self.time, cells=kind).encode(cells)
        if gaps := np.isnan(times).sum():
            raise InputError(f"{gaps:,} rows have no {quoted(self.time)}. Fill it in or drop them.")
        return times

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
