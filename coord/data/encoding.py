"""How a table becomes a matrix. It is fitted on train alone and ships with the model."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from coord.data import cell_types, columns
from coord.data.cell_types import Cells
from coord.data.columns import Column
from coord.data.free_text import Text
from coord.data.meanings import Meaning
from coord.data.readers import sparse as sparse_reader
from coord.data.readers.request import Request
from coord.errors import InputError, listed, quoted
from coord.portable.categories import FEWEST_ROWS
from coord.portable.values import LARGEST
from coord.schema import Note, Record, warning
from coord.schema.record import if_set
from coord.schema.spec import Format
from coord.upgrade import encodings

MOSTLY_UNSEEN = 0.5
BLOCK_ROWS = 10_000


class Sparse(Record):
    """Which columns of a sparse table are features."""

    columns: list[int]  # Those that are kept, rising. Each is a feature.
    width: int | None = None  # Of the matrix, if train was one.
    fills: dict[int, float] = if_set({})  # By feature: what stands for NaN, if that is not 0.

    def features(self, rows: sparse_reader.Rows) -> Any:
        """Return the features of the rows, as a CSR matrix."""
        if rows.is_matrix:
            self._check_width(rows.x.shape[1])
        return self.filled(sparse_reader.selected(rows.x, self._places))

    def filled(self, x: Any) -> Any:
        """Put each feature's fill in place of its NaNs. It changes `x`."""
        if self.fills:
            for place in np.flatnonzero(np.isnan(x.data)):
                x.data[place] = self.fills.get(int(x.indices[place]), np.nan)
        return x

    def _check_width(self, width: int) -> None:
        if self.width and width != self.width:
            raise InputError(f"it has {width:,} columns. Give it train's {self.width:,}.")
        if width <= self.columns[-1]:
            raise InputError(
                f"it has {width:,} columns, and train has feature {self.columns[-1]}. "
                "Feature N is column N: load a LIBSVM file with zero_based=True and n_features."
            )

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
    # Whether new rows are held to `meanings`.
    is_strict: bool = Field(exclude_if=lambda is_strict: not is_strict)
    meanings: dict[str, Meaning] = if_set({})  # By column, unless it has the default.

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, raw: Any) -> Any:
        return encodings.upgraded(raw) if isinstance(raw, dict) else raw

    @property
    def width(self) -> int:
        return len(self.sparse.columns if self.sparse else self.features)

    @property
    def titles(self) -> list[str]:
        """What a person calls each feature."""
        if self.sparse:
            return [str(place) for place in self.sparse.columns]
        return [column.title for column in self.features]

    @property
    def sources(self) -> list[str]:
        """The column that each feature is made from."""
        if self.sparse:
            return self.titles
        return [column.name for column in self.features]

    @property
    def named_columns(self) -> list[str]:
        """The columns that the model reads by name. One that takes a sparse matrix has none."""
        return list(dict.fromkeys(column.name for column in self.inputs or self.features))

    @property
    def categorical(self) -> list[int]:
        """The places of the features that are categories."""
        return [i for i, column in enumerate(self.features) if column.categories is not None]

    @property
    def has_origins(self) -> bool:
        return any(column.origin for column in self.features)

    def places(self, name: str) -> list[int]:
        """Return the places of the features that are made from a column."""
        return [place for place, column in enumerate(self.features) if column.name == name]

    def numbered_features(self, name: str) -> list[int] | None:
        """Return the features of a sparse table's column. Return None if `name` is not one.

        A column in which train has too few values has no feature.
        """
        if not self.sparse or not name.isdecimal():
            return None
        return [place for place, title in enumerate(self.titles) if title == name]

    def columns_of_list(self, size: int) -> list[str]:
        """Return the columns that a parameter's list of that size goes by, in order."""
        if not self.sparse:
            return list(dict.fromkeys(self.sources))
        # A LIBSVM file does not say how many empty columns follow its last.
        width = self.sparse.width or max(size, self.sparse.columns[-1] + 1)
        return [str(place) for place in range(width)]

    def importances(self, gains: np.ndarray) -> dict[str, float]:
        """Return each feature's share of the gains, the largest first.

        Of a sparse table's many features, those that gain nothing are left out.
        """
        shares = gains / (gains.sum() or 1)
        ranked = sorted(zip(self.titles, shares.tolist(), strict=True), key=lambda pair: -pair[1])
        return {title: share for title, share in ranked if share or not self.sparse}

    def check_explainable(self) -> None:
        if self.sparse:
            raise InputError("explain: a sparse model has too many columns. Use its importances.")

    def check_packageable(self) -> None:
        if self.preprocessor:
            raise InputError(
                f"A package cannot hold the preprocessor {self.preprocessor}, which is code. Apply "
                "it to the table before the study, or serve the model with coord.load_model."
            )
        if self.sparse:
            raise InputError(
                "A package takes named columns. Serve a sparse model with coord.load_model."
            )

    def request(self, given: Format | None = None, learnt: Format | None = None) -> Request:
        """Return how to read a table for this encoding.

        `given` has the user's keys for that table, and `learnt` says how train was written.
        """
        inputs = self.inputs or self.features
        kinds: dict[str, Cells] = {column.name: column.cells for column in inputs}
        kinds |= dict.fromkeys(self.margin, "number")
        coded = set()
        with_hours = set()
        for column in *inputs, self.label:
            if column.categories is not None and column.cells != "boolean":
                coded.add(column.name)
            if column.part == "hour" or self.preprocessor:
                with_hours.add(column.name)
        return Request(
            given=given or Format(),
            learnt=learnt or Format(),
            kinds=kinds,
            label=self.label.name,
            missing=self.missing,
            missing_in=self.missing_in,
            typed=True,
            is_strict=self.is_strict,
            meanings=self.meanings,
            coded=coded,
            with_hours=with_hours,
        )

    def without_fills(self) -> "Encoding":
        """Return an encoding that leaves every gap as NaN."""
        features = [column.model_copy(update={"fill": None}) for column in self.features]
        sparse = self.sparse.model_copy(update={"fills": {}}) if self.sparse else None
        return self.model_copy(update={"features": features, "sparse": sparse})

    def require(self, table: pa.Table, names: list[str]) -> None:
        """Refuse a table that lacks any of those columns."""
        present = set(table.column_names)
        absent = [name for name in dict.fromkeys(names) if name not in present]
        if not absent:
            return
        by_folded_name = {name.strip().casefold(): name for name in present}
        near = by_folded_name.get(absent[0].casefold())
        hint = f"Rename {quoted(near)}, and add" if near else "Add"
        raise InputError(f"it lacks {listed(absent)}. {hint} every column that train has.")

    def matrix(
        self, table: pa.Table, first_row: int = 0, known: dict[str, np.ndarray] | None = None
    ) -> np.ndarray:
        """Return a table's features. They are matched by name: the boosters know only positions.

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
        self.require(table, self.sources)
        x = np.empty((table.num_rows, len(self.features)))
        float_names = {field.name for field in table.schema if pa.types.is_float64(field.type)}
        floats = {}
        for place, column in enumerate(self.features):
            if column.aspect:
                continue
            if column.kind == "number" and column.name in float_names:
                floats[place] = column
            else:
                x[:, place] = column.encode(table[column.name], first_row)
        # Floats go by blocks that fit the processor's cache, since a column's cells lie far apart.
        for start in range(0, len(table), BLOCK_ROWS):
            block = table.slice(start, BLOCK_ROWS)
            for place, column in floats.items():
                x[start : start + BLOCK_ROWS, place] = column.encode(block[column.name])
        for name, text in self.texts.items():
            if known and name in known:
                x[:, self.places(name)] = known[name]
            else:
                x[:, self.places(name)] = text.encode(table[name])
        return x

    def mostly_unseen(self, table: pa.Table, x: np.ndarray | None = None) -> list[str]:
        """Return the columns whose cells are mostly categories that train lacks.

        One that names its categories in another way than train does is refused. `x` is the table
        `with_gaps`, which spares a look at the columns whose cells all have a code.
        """
        names = []
        for place, column in enumerate(self.features):
            if column.categories is None or (x is not None and not np.isnan(x[:, place]).any()):
                continue
            unseen, filled = column.unseen(table[column.name])
            if unseen and self.is_strict:
                column.check_unseen(unseen, filled)
            if len(table) >= FEWEST_ROWS and sum(unseen.values()) > MOSTLY_UNSEEN * filled:
                names.append(column.name)
        return names

    def margins(self, table: pa.Table, first_row: int = 0) -> np.ndarray | None:
        if not self.margin:
            return None
        self.require(table, self.margin)
        margins = [columns.finite(name, table[name], first_row) for name in self.margin]
        return margins[0] if len(margins) == 1 else np.column_stack(margins)

    def labels(self, table: pa.Table) -> np.ndarray:
        cells = table[self.label.name]
        labels = self.label.encode(cells)
        unknown_rows = np.flatnonzero(np.isnan(labels))
        if len(unknown_rows):
            unknown = cell_types.cleaned(cells).take(unknown_rows).unique().to_pylist()
            raise InputError(
                f"it has the label {listed(unknown)}, which train lacks: train has "
                f"{listed(self.label.categories or [])}. Spell the labels alike, or remove those "
                "rows."
            )
        if np.abs(labels).max(initial=0) >= LARGEST:
            raise InputError(
                f"{quoted(self.label.name)} holds an infinite value. Remove those rows."
            )
        return labels


def unseen_warning(where: str, names: list[str]) -> Note:
    return warning(
        f"in {where}, most cells of {listed(names)} are categories that train lacks, and count as "
        "missing."
    )
