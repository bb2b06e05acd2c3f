"""Read the rows that a trained model is to predict, or to be scored on."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from coord.data import cell_types, preprocessing, tables
from coord.data.columns import Column
from coord.data.encoding import Encoding, unseen_warning
from coord.data.readers import sparse
from coord.data.readers.request import Request
from coord.data.roles import Roles, by_query
from coord.errors import InputError, located, quoted
from coord.portable import values
from coord.schema.spec import Format
from coord.schema.specfile import SparseFrame
from coord.storage import Matrix, matrix

log = logging.getLogger("coord.model")

MOST_DICTS = 200  # A longer list is faster as a table.
FEWEST_FOR_BLANK = 3  # With fewer features, a row that has none of them is nothing odd.


@dataclass(frozen=True)
class Batch:
    x: np.ndarray
    margin: np.ndarray | None
    kept: dict[str, pa.ChunkedArray] = field(default_factory=dict)  # Columns to carry through.


@dataclass
class Reader:
    encoding: Encoding
    written: Format  # How train was.
    package: bytes | None  # The preprocessor.
    allows_code: bool

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encoder"}

    def batches(
        self, data: Any, written: Format | None = None, keep: Sequence[str] = ()
    ) -> Iterator[Batch]:
        """Encode the rows in at least one batch, which may be empty."""
        if self.encoding.sparse:
            if keep:
                raise InputError("keep: a sparse table has no column to carry through. Remove it.")
            return (Batch(rows.x, None) for rows in self._sparse_rows(data, written or Format()))
        if isinstance(data, Mapping):
            data = [data]
        is_few = isinstance(data, list) and len(data) <= MOST_DICTS
        if is_few and not keep and not written and self._encoder:
            with suppress(values.Unusual, TypeError, IndexError):  # A table's reader knows more.
                return iter([Batch(*self._encoder.rows(data))])
        return self._table_batches(data, written or Format(), keep)

    def labelled(self, data: Any, written: Format, weight: str | None, group: str | None) -> Matrix:
        """Encode the rows that have a label, with their weights and queries if those are named."""
        if self.encoding.sparse:
            return self._labelled_sparse(data, written, is_ranking=group is not None)
        encoding, label = self.encoding, self.encoding.label
        name = tables.name_of(data)
        roles = Roles(label.name, weight, encoding.margin, group, time=None, features=[])
        request = encoding.request(given=written, learnt=self.written)
        request.kinds = roles.kinds(None) | (request.kinds or {}) | {label.name: label.cells}
        table = tables.read(data, request=request)
        with located(name):
            encoding.require(table, list(request.kinds))
            table = _with_labels(table, label)
            features = self._preprocessed(table)
            encoding.require(features, encoding.sources)
            for column in encoding.mostly_unseen(features):
                log.warning("%s", unseen_warning(name, [column]))
            rows = Matrix(
                y=encoding.labels(table),
                weight=roles.weights(table),
                margin=encoding.margins(table),
                x=encoding.matrix(features),
            )
            queries = roles.groups(table)
            if queries is None:
                return rows
            return by_query(replace(rows, group=queries.astype(np.float64)))

    def lacks_labels(self, data: Any, written: Format) -> bool:
        """Say whether a table has no label at all. A sparse one is expected to have them."""
        if self.encoding.sparse:
            return False
        label = self.encoding.label
        request = self.encoding.request(given=written, learnt=self.written)
        request.kinds = (request.kinds or {}) | {label.name: "text"}
        table = tables.read(data, request=request)
        if label.name not in table.column_names:
            return True
        cells = cell_types.cleaned(table[label.name], keep=label.categories or ())
        return bool(cells.null_count == len(table))

    def profiled_features(self, data: Any, written: Format | None) -> np.ndarray | None:
        """Encode all rows to compare them with train's profile, with NaN in every gap.

        Return None for a sparse model, which has no profile.
        """
        if self.encoding.sparse:
            return None
        reader = replace(self, encoding=self.encoding.without_fills())
        x = np.concatenate([batch.x for batch in reader.batches(data, written)])
        if not len(x):
            raise InputError(f"{tables.name_of(data)} is empty. Give it rows.")
        return x

    @cached_property
    def _encoder(self) -> values.Encoder | None:
        """What encodes a few dicts without Arrow. It cannot run a preprocessor."""
        if self.package:
            return None
        return values.Encoder(self.encoding.model_dump(), self.written.decimal)

    @cached_property
    def _preprocessor(self) -> preprocessing.Preprocessor | None:
        if not self.package:
            return None
        return preprocessing.load(self.package, self.allows_code, Path.cwd())

    def _preprocessed(self, table: pa.Table) -> pa.Table:
        if not self._preprocessor:
            return table
        return self._preprocessor.apply(self.encoding.inputs, table)

    def _table_batches(self, data: Any, written: Format, keep: Sequence[str]) -> Iterator[Batch]:
        encoding = self.encoding
        name = tables.name_of(data)
        request = encoding.request(given=written, learnt=self.written)
        request.keeps_rows = encoding.is_strict
        request.untouched = [column for column in keep if column not in (request.kinds or ())]
        request.kinds = (request.kinds or {}) | dict.fromkeys(request.untouched, "text")
        preprocessor = self._preprocessor  # An untrusted one is refused before any row is read.
        is_empty_list = isinstance(data, list) and not data
        rows = 0
        unseen = None
        blank_row = None
        for table in () if is_empty_list else tables.stream(data, request):
            with located(name):
                encoding.require(table, list(request.kinds))
                if not len(table):
                    continue
                features = preprocessor.apply(encoding.inputs, table) if preprocessor else table
                x = encoding.with_gaps(features, rows)
                margin = encoding.margins(table, rows)
                if unseen is None:
                    unseen = encoding.mostly_unseen(features, x)
            if blank_row is None:
                blank_row = _first_blank_row(x, rows)
            rows += len(table)
            yield Batch(encoding.filled(x), margin, {column: table[column] for column in keep})
        if not rows:
            no_cells = pa.chunked_array([], pa.string())
            yield Batch(np.empty((0, encoding.width)), None, dict.fromkeys(keep, no_cells))
        for note in request.notes:
            log.warning("%s", note)
        if blank_row is not None:
            log.warning(
                "Warning: in %s, row %s has no value that the model knows.", name, blank_row
            )
        if unseen:
            log.warning("%s", unseen_warning(name, unseen))

    def _sparse_rows(self, data: Any, written: Format) -> Iterator[sparse.Rows]:
        """Yield batches whose `x` has just the model's features."""
        chosen = self.encoding.sparse
        assert chosen
        source = SparseFrame(*data) if isinstance(data, tuple) else data
        if not sparse.takes(source):  # A table whose columns are named by the numbers.
            features = [Column(name=name, cells="number") for name in self.encoding.titles]
            dense = self.encoding.model_copy(update={"features": features, "sparse": None})
            for batch in replace(self, encoding=dense).batches(data, written):
                yield sparse.Rows(chosen.filled(sparse.of_array(batch.x)))
            return
        for rows in sparse.batches(source, Path(), Request(given=written, streams=True)):
            with located(tables.name_of(data)):
                x = chosen.features(rows)
            yield replace(rows, x=x)

    def _labelled_sparse(self, data: Any, written: Format, is_ranking: bool) -> Matrix:
        batches = []
        for rows in self._sparse_rows(data, written):
            if rows.y is None or (is_ranking and rows.queries is None):
                raise InputError("its rows lack a label or a query. Pass (X, y), or a LIBSVM file.")
            y = self.encoding.labels(pa.table({self.encoding.label.name: rows.y}))
            queries = rows.queries if is_ranking else None
            batches.append(Matrix(rows.x, y, rows.weight, group=queries))
        every_row = matrix.stacked(batches)
        return by_query(every_row) if is_ranking else every_row


def _with_labels(table: pa.Table, label: Column) -> pa.Table:
    """Leave out the rows that have no label, with a warning."""
    cells = cell_types.cleaned(table[label.name], keep=label.categories or ())
    if cells.null_count == len(table):
        raise InputError(f"no row has a value for {quoted(label.name)}. Add labelled rows.")
    if cells.null_count:
        log.warning("%s row(s) have no label, and are left out.", cells.null_count)
    return table.filter(cells.is_valid())


def _first_blank_row(x: np.ndarray, rows_before: int) -> int | None:
    """Return the number, from 1, of a row with no known value, such as a row of units."""
    if x.shape[1] < FEWEST_FOR_BLANK:
        return None
    is_blank = np.isnan(x).all(axis=1)
    return rows_before + int(is_blank.argmax()) + 1 if is_blank.any() else None
