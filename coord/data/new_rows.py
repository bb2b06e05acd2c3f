"""Read the rows that a trained model is to predict."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from coord.data import columns, preprocessing, roles, tables
from coord.data.encoding import Encoding, unseen_warning
from coord.data.readers import sparse
from coord.data.readers.request import Request
from coord.errors import InputError, located, quoted
from coord.portable import values
from coord.schema.spec import Format
from coord.schema.specfile import SparseFrame
from coord.storage import Matrix, matrices

log = logging.getLogger("coord.model")

MOST_DICTS = 200  # A longer list is faster as a table.


@dataclass(frozen=True)
class Batch:
    x: np.ndarray
    margin: np.ndarray | None
    kept: dict[str, pa.ChunkedArray] = field(default_factory=dict)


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
        """At least one, which may have no rows."""
        if self.encoding.sparse:
            if keep:
                raise InputError("keep: a sparse table has no column to carry through. Remove it.")
            return (Batch(x, None) for x, _ in self._sparse(data, written or Format()))
        if isinstance(data, Mapping):
            data = [data]
        is_few = isinstance(data, list) and len(data) <= MOST_DICTS
        if is_few and not keep and not written and (encoder := self._encoder):
            with suppress(values.Unusual, TypeError, IndexError):  # A table's reader knows more.
                return iter([Batch(*encoder.rows(data))])
        return self._of_table(data, written or Format(), keep)

    def labelled(self, data: Any, written: Format, weight: str | None, group: str | None) -> Matrix:
        encoding, label = self.encoding, self.encoding.label
        if encoding.sparse:
            return self._sparse_labelled(data, written, is_ranking=group is not None)
        own = roles.Roles(label.name, weight, encoding.margin, group, None, [])
        request = encoding.request(given=written, learnt=self.written)
        request.kinds = own.kinds(None) | (request.kinds or {}) | {label.name: label.cells}
        table = tables.read(data, request=request)
        with located(tables.name_of(data)):
            encoding.require(table, list(request.kinds))
            known = columns.cleaned(table[label.name], keep=label.categories or ()).is_valid()
            if not len(table := table.filter(known)):
                raise InputError(f"no row has a value for {quoted(label.name)}. Add labelled rows.")
            if len(table) < len(known):
                log.warning("%s row(s) have no label, and are left out.", len(known) - len(table))
            features = (
                self._preprocessor.apply(encoding.inputs, table) if self._preprocessor else table
            )
            encoding.require(features, [column.name for column in encoding.features])
            for name in encoding.mostly_unseen(features):
                log.warning("%s", unseen_warning(tables.name_of(data), [name]))
            parts = encoding.labels(table), own.weights(table), encoding.margins(table)
            rows, groups = Matrix(encoding.matrix(features), *parts), own.groups(table)
            return rows if groups is None else roles.by_query(replace(rows, group=groups * 1.0))

    def _sparse(self, data: Any, written: Format) -> Iterator[tuple[Any, sparse.Rows]]:
        chosen = self.encoding.sparse
        assert chosen
        source = SparseFrame(*data) if isinstance(data, tuple) else data
        if not sparse.takes(source):  # A table whose columns are named by the numbers.
            named = [columns.Column(name=name, cells="number") for name in self.encoding.titles]
            dense = self.encoding.model_copy(update={"features": named, "sparse": None})
            for batch in replace(self, encoding=dense).batches(data, written):
                x = chosen.filled(sparse.of_array(batch.x))
                yield x, sparse.Rows(x)
            return
        for rows in sparse.batches(source, Path(), Request(given=written, streams=True)):
            with located(tables.name_of(data)):
                x = chosen.features(rows)
            yield x, rows

    def _sparse_labelled(self, data: Any, written: Format, is_ranking: bool) -> Matrix:
        each = []
        for x, rows in self._sparse(data, written):
            if rows.y is None or (is_ranking and rows.queries is None):
                raise InputError("its rows lack a label or a query. Pass (X, y), or a LIBSVM file.")
            y = self.encoding.labels(pa.table({self.encoding.label.name: rows.y}))
            each.append(Matrix(x, y, rows.weight, group=rows.queries if is_ranking else None))
        found = matrices.stacked(each)
        return roles.by_query(found) if is_ranking else found

    @cached_property
    def _encoder(self) -> values.Encoder | None:
        if self.package:
            return None
        return values.Encoder(self.encoding.model_dump(), self.written.decimal)

    @cached_property
    def _preprocessor(self) -> preprocessing.Preprocessor | None:
        package = self.package
        return preprocessing.load(package, self.allows_code, Path.cwd()) if package else None

    def _of_table(self, data: Any, written: Format, keep: Sequence[str]) -> Iterator[Batch]:
        encoding, name = self.encoding, tables.name_of(data)
        request = encoding.request(given=written, learnt=self.written)
        request.keeps_rows = encoding.is_strict
        request.untouched = [column for column in keep if column not in (request.kinds or ())]
        request.kinds = (request.kinds or {}) | dict.fromkeys(request.untouched, "text")
        preprocessor, done, unseen, blank = self._preprocessor, 0, None, list[int]()
        for table in tables.stream(data, request) if not isinstance(data, list) or data else ():
            with located(name):
                encoding.require(table, list(request.kinds))
                if not len(table):
                    continue
                features = preprocessor.apply(encoding.inputs, table) if preprocessor else table
                x, margin = encoding.with_gaps(features, done), encoding.margins(table, done)
                unseen = encoding.mostly_unseen(features) if unseen is None else unseen
            if len(encoding.features) > 2:
                blank += (done + 1 + np.flatnonzero(np.isnan(x).all(axis=1)))[:1].tolist()
            done += len(table)
            yield Batch(encoding.filled(x), margin, {column: table[column] for column in keep})
        if not done:
            nothing = pa.chunked_array([], pa.string())
            yield Batch(np.empty((0, len(encoding.features))), None, dict.fromkeys(keep, nothing))
        for note in request.notes:
            log.warning("%s", note)
        if blank:  # Such as a row of units under the header.
            log.warning("Warning: in %s, row %s has no value that the model knows.", name, blank[0])
        if unseen:
            log.warning("%s", unseen_warning(name, unseen))
