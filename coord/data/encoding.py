"""How a table becomes a matrix. It is fitted on train alone and ships with the model."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from coord.data import columns
from coord.data.columns import Cells, Column
from coord.data.free_text import Text
from coord.data.meanings import Meaning
from coord.data.readers import sparse as sparse_reader
from coord.data.readers.request import Request
from coord.errors import InputError, listed, quoted
from coord.portable.categories import FEWEST_ROWS
from coord.schema import Note, Record, warning
from coord.schema.record import if_set
from coord.storage.matrices import LARGEST

MOSTLY_UNSEEN = 0.5
BLOCK_ROWS = 10_000


class Sparse(Record):
    columns: list[int]  # Those that are kept, rising. Each is a feature.
    width: int | None = None  # Of the matrix, if train was one.
    fills: dict[int, float] = if_set({})  # By feature: what stands for NaN, if that is not 0.

    def features(self, rows: sparse_reader.Rows) -> Any:
        if rows.is_matrix and rows.x.shape[1] != (self.width or rows.x.shape[1]):
            raise InputError(f"it has {rows.x.shape[1]:,} columns. Give it train's {self.width:,}.")
        if rows.is_matrix and rows.x.shape[1] <= self.columns[-1]:
            raise InputError(
                f"it has {rows.x.shape[1]:,} columns, and train has feature {self.columns[-1]}. "
                "Feature N is column N: load a LIBSVM file with zero_based=True and n_features."
            )
        return self.filled(sparse_reader.selected(rows.x, self._places))

    def filled(self, x: Any) -> Any:
        """Put each feature's fill in place of its NaNs. It changes `x`."""
        for place in np.flatnonzero(np.isnan(x.data)) if self.fills else ():
            x.data[place] = self.fills.get(int(x.indices[place]), np.nan)
        return x

    @cached_property
    def _places(self) -> np.ndarray:
        return np.array(self.columns)


class Encoding(Record):
    features: list[Column]
    label: Column
    missing: list[str] = if_set([])
    missing_in: dict[str, list[str]] = if_set({})
    margin: list[str] = if_set([])
    preprocessor: str | None = if_set(None)
    inputs: list[Column] = if_set([])  # The preprocessor's. `features` are what it makes of them.
    texts: dict[str, Text] = if_set({})  # By column.
    sparse: Sparse | None = if_set(None)  # If set, it stands for `features`.
    is_strict: bool = if_set(False)  # Whether new rows are held to `meanings`.
    meanings: dict[str, Meaning] = if_set({})  # By column, unless it has the default.

    @property
    def width(self) -> int:
        return len(self.sparse.columns if self.sparse else self.features)

    @property
    def titles(self) -> list[str]:
        return (
            list(map(str, self.sparse.columns)) if self.sparse else [c.title for c in self.features]
        )

    @property
    def has_origins(self) -> bool:
        return any(column.origin for column in self.features)

    def request(self, **keys: Any) -> Request:
        """How to read a table for this encoding."""
        kinds: dict[str, Cells] = {c.name: c.cells for c in self.inputs or self.features}
        kinds |= dict.fromkeys(self.margin, "number")
        gaps: dict[str, Any] = {"missing": self.missing, "missing_in": self.missing_in}
        request = Request(kinds=kinds, label=self.label.name, typed=True, **gaps, **keys)
        request.is_strict, request.meanings = self.is_strict, self.meanings
        read = [*(self.inputs or self.features), self.label]
        request.coded = {c.name for c in read if c.categories is not None and c.cells != "boolean"}
        request.with_hours = {c.name for c in read if c.part == "hour" or self.preprocessor}
        return request

    def without_fills(self) -> "Encoding":
        """Return one that leaves every gap as NaN."""
        features = [column.model_copy(update={"fill": None}) for column in self.features]
        sparse = self.sparse and self.sparse.model_copy(update={"fills": {}})
        return self.model_copy(update={"features": features, "sparse": sparse})

    def require(self, table: pa.Table, names: list[str]) -> None:
        present = set(table.column_names)
        if absent := [name for name in dict.fromkeys(names) if name not in present]:
            near = {name.strip().casefold(): name for name in present}.get(absent[0].casefold())
            hint = f"Rename {quoted(near)}, and add" if near else "Add"
            raise InputError(f"it lacks {listed(absent)}. {hint} every column that train has.")

    def matrix(
        self, table: pa.Table, first_row: int = 0, known: dict[str, np.ndarray] | None = None
    ) -> np.ndarray:
        """Features are matched by name: the boosters know only positions.

        Train's rows bring their `known` features of free text.
        """
        return self.filled(self.with_gaps(table, first_row, known))

    def filled(self, x: np.ndarray) -> np.ndarray:
        """Put each feature's fill in place of its NaNs. It changes `x`."""
        fills = np.array([column.fill for column in self.features], dtype=np.float64)
        for start in range(0, len(x), BLOCK_ROWS):
            block = x[start : start + BLOCK_ROWS]
            np.copyto(block, fills, where=np.isnan(block) & ~np.isnan(fills))
        return x

    def with_gaps(
        self, table: pa.Table, first_row: int = 0, known: dict[str, np.ndarray] | None = None
    ) -> np.ndarray:
        """Return the rows of `matrix`, with NaN for every gap and unseen category."""
        self.require(table, [column.name for column in self.features])
        matrix = np.empty((table.num_rows, len(self.features)))
        own = {index: column for index, column in enumerate(self.features) if not column.aspect}
        floats = {field.name for field in table.schema if pa.types.is_float64(field.type)}
        for index, column in list(own.items()):
            if column.kind != "number" or column.name not in floats:
                matrix[:, index] = own.pop(index).encode(table[column.name], first_row)
        # Floats go by blocks that fit the processor's cache, since a column's cells lie far apart.
        for start in range(0, len(table), BLOCK_ROWS):
            rows, some = slice(start, start + BLOCK_ROWS), table.slice(start, BLOCK_ROWS)
            for index, column in own.items():
                matrix[rows, index] = column.encode(some[column.name])
        for name, text in self.texts.items():
            found = (known or {}).get(name)
            matrix[:, self.places(name)] = text.encode(table[name]) if found is None else found
        return matrix

    def places(self, name: str) -> list[int]:
        return [index for index, column in enumerate(self.features) if column.name == name]

    def mostly_unseen(self, table: pa.Table) -> list[str]:
        """Return the columns whose cells are mostly categories that train lacks.

        One that names its categories in another way than train does is refused.
        """
        found = []
        for column in self.features:
            if column.categories is None:
                continue
            unseen, filled = column.unseen(table[column.name])
            if unseen and self.is_strict:
                column.check_unseen(unseen, filled)
            if len(table) >= FEWEST_ROWS and sum(unseen.values()) > MOSTLY_UNSEEN * filled:
                found.append(column.name)
        return found

    def margins(self, table: pa.Table, first_row: int = 0) -> np.ndarray | None:
        if not self.margin:
            return None
        self.require(table, self.margin)
        each = [columns.finite(name, table[name], first_row) for name in self.margin]
        return each[0] if len(each) == 1 else np.column_stack(each)

    def labels(self, table: pa.Table) -> np.ndarray:
        cells = table[name := self.label.name]
        labels = self.label.encode(cells)
        unknown = np.flatnonzero(np.isnan(labels))
        if len(unknown):
            found = columns.cleaned(cells).take(unknown).unique().to_pylist()
            raise InputError(
                f"it has the label {listed(found)}, which train lacks: train has "
                f"{listed(self.label.categories or [])}. Spell the labels alike, or remove those "
                "rows."
            )
        if np.abs(labels).max(initial=0) >= LARGEST:
            raise InputError(f"{quoted(name)} holds an infinite value. Remove those rows.")
        return labels


def unseen_warning(where: str, names: list[str]) -> Note:
    return warning(
        f"in {where}, most cells of {listed(names)} are categories that train lacks, and count as "
        "missing."
    )
