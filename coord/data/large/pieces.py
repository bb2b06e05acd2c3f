"""A large table in pieces, each of which reads as its rows would in the whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from coord.data import cell_types, tables
from coord.data.large import staging
from coord.data.large.passes import Answer, Passes
from coord.data.large.sources import Source
from coord.data.large.staging import Segment, Staged
from coord.data.readers import counts, layout, plain
from coord.data.readers.formats import explained
from coord.data.readers.request import Request
from coord.data.readers.spelling import Survey
from coord.errors import InputError

WITNESSES = 1000  # Cells that speak for a piece's column of plain numbers.
MOST_SURVEYED = 200_000  # Distinct cells of a column, at a time.
LOCAL_BUFFER = 1 << 16
REMOTE_BUFFER = 1 << 20


class Pieces:
    """Making one takes the first passes: over its files, and over any columns of text."""

    def __init__(
        self,
        passes: Passes,
        tag: str,
        name: str,
        sources: list[Source],
        request: Request,
        cells: int,
    ) -> None:
        self.desk = passes.desk
        self.tag = tag  # It sets this table's steps and parts apart from other tables'.
        self.name = name
        self._cells = cells  # In a part.
        self._sources = sources
        self._survey: Survey | None = None
        # This copy goes to other processes, so it has no hash and no notes.
        self._request = replace(request, streams=True, digest=None, notes=[])
        files = staging.stage(passes, tag, name, sources, self._request, cells)
        self._learn_from(files, request)
        self._schema = self._common_schema(files)
        self._pieces = self._grouped(files)
        sizes = [sum(segment.rows for segment in piece) for piece in self._pieces]
        self.starts = np.cumsum([0, *sizes])  # Each piece's first row, and last all rows.
        survey = self._settle_spelling(passes, files, request)
        self._find_dates(passes, survey)

    def __len__(self) -> int:
        return len(self._pieces)

    @property
    def rows(self) -> int:
        return int(self.starts[-1])

    @property
    def names(self) -> list[str]:
        return list(self._schema.names)

    def empty(self) -> pa.Table:
        """Return a table with no rows, and the types that the batches have."""
        return self._respelt(self._schema.empty_table())

    def batches(self, piece: int, names: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Read a piece, with those columns or with all."""
        schema = pa.schema(map(self._schema.field, dict.fromkeys(names or self.names)))
        read = (batch for segment in self._pieces[piece] for batch in self._read(segment, schema))
        return map(self._respelt, staging.joined(read, self._cells * 3 // 4))

    def _respelt(self, batch: pa.Table) -> pa.Table:
        return self._survey.respelt(batch) if self._survey else batch

    def _read(self, segment: Segment, schema: pa.Schema) -> Iterator[pa.Table]:
        source = self._sources[segment.source]
        in_file = [segment.names[name] for name in schema.names if name in segment.names]
        if not in_file:  # Some column must be read, to count the rows.
            in_file = list(segment.names.values())[:1]
        key = segment.copy_of_rows
        opened = self.desk.store.open(key) if key else source.opened()
        with opened as stream, explained(source.name):
            buffer = REMOTE_BUFFER if "://" in source.url else LOCAL_BUFFER
            file = parquet.ParquetFile(stream, buffer_size=buffer, pre_buffer=False)
            batch_rows = max(1, self._cells // len(in_file))
            for batch in file.iter_batches(batch_rows, segment.groups, in_file, use_threads=False):
                table = staging.crossed(pa.table(batch), source, self._request)
                table = tables.filled(table, schema.names, self._request)
                yield table.select(schema.names).cast(schema, safe=False)

    def _learn_from(self, files: list[Staged], request: Request) -> None:
        """Give the request what it would have if it had read the files itself."""
        for source, file in zip(self._sources, files, strict=True):
            request.digest.update(repr([repr(source.partition), file.digest]).encode())
            for stored in file.notes:
                if stored.text not in request.notes:
                    request.notes.append(stored.note())
            file.learnt.add_to(request)
            file.learnt.add_to(self._request)

    def _common_schema(self, files: list[Staged]) -> pa.Schema:
        if not self._request.is_sparse:
            first_names = _names_in(files[0])
            for source, file in zip(self._sources, files, strict=True):
                tables.check_alike(source.name, _names_in(file), self._sources[0].name, first_names)
        schemas = staging.distinct_schemas(files)
        if not schemas:  # It has no rows.
            schemas = [segment.columns for file in files for segment in file.segments][:1]
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(
                f"the files of {self.name} disagree: {error}. Save them alike."
            ) from None
        return tables.filled(schema.empty_table(), schema.names, self._request).schema

    def _grouped(self, files: list[Staged]) -> list[list[Segment]]:
        """Group the segments into pieces of about one size."""
        piece_rows = staging.PARTS_IN_A_PIECE * self._cells / len(self._schema)
        segments = [segment for file in files for segment in file.segments if segment.rows]
        pieces: list[list[Segment]] = []
        rows = 0
        for segment in segments:
            if not pieces or rows + segment.rows / 2 > piece_rows:
                pieces.append([])
                rows = 0
            pieces[-1].append(segment)
            rows += segment.rows
        return pieces

    def _settle_spelling(self, passes: Passes, files: list[Staged], request: Request) -> Survey:
        """Decide how each column of text spells numbers and dates. Drop those that only pad."""
        empty = self._schema.empty_table()
        strings = [name for name in self.names if cell_types.is_text(empty[name])]
        survey = Survey(self.name, request)
        with_point = [name for file in files for name, has in file.has_point.items() if has]
        survey.add_converted(dict.fromkeys(with_point, True))
        survey.add(empty.drop_columns(strings))
        padding = set()
        if request.kinds is None:
            padding = {name for name in strings if layout.is_unnamed(name)}
        texts = [
            name for name in self.names if name in padding or survey.is_text(name, empty[name])
        ]
        seen = {name: pa.chunked_array([], pa.string()) for name in texts}
        look = partial(self._spelling_witnesses, texts)
        pieces = len(self) if texts else 0
        for answer in passes.run(f"{self.tag}-spelling", f"Checking {self.name}", look, pieces):
            for place, name in enumerate(texts):
                cells = pa.chunked_array([*seen[name].chunks, answer[str(place)]])
                if not tables.is_padding(name, cells):
                    padding.discard(name)
                seen[name] = pa.chunked_array([pc.unique(cells)])
                if len(seen[name]) > MOST_SURVEYED:
                    survey.add(pa.table({name: seen[name]}))
                    seen[name] = seen[name][:0]
        for name in texts:
            if name not in padding:
                survey.add(pa.table({name: seen[name]}))
        survey.decide()
        self._schema = pa.schema([field for field in self._schema if field.name not in padding])
        self._survey = survey.told(self._request)
        return survey

    def _spelling_witnesses(self, names: list[str], piece: int) -> Answer:
        witnesses: dict[str, list[pa.Array]] = {name: [] for name in names}
        for batch in self.batches(piece, names):
            for name in names:
                witnesses[name].append(_telling_cells(batch[name]))
        return {
            str(place): pc.unique(pa.chunked_array(witnesses[name]))
            for place, name in enumerate(names)
        }

    def _find_dates(self, passes: Passes, survey: Survey) -> None:
        """Look for dates among train's numbers. Both requests share the meanings that it finds."""
        is_train = self._request.kinds is None
        if not is_train or not len(self):
            return
        names = survey.may_count_dates(next(self.batches(0)))
        if not names:
            return
        title = f"Looking for dates in {self.name}"
        look = partial(self._date_witnesses, names)
        answers = list(passes.run(f"{self.tag}-counts", title, look, len(self)))
        for place, name in enumerate(names):
            survey.add_counts(name, np.concatenate([answer[str(place)] for answer in answers]))

    def _date_witnesses(self, names: list[str], piece: int) -> Answer:
        witnesses: dict[str, list[np.ndarray]] = {name: [] for name in names}
        for batch in self.batches(piece, names):
            for name in names:
                witnesses[name].append(counts.witnesses(batch[name]))
        return {
            str(place): pa.array(np.concatenate(witnesses[name]))
            for place, name in enumerate(names)
        }


def _names_in(file: Staged) -> set[str]:
    return {name for segment in file.segments for name in segment.columns.names}


def _telling_cells(column: pa.ChunkedArray) -> pa.Array:
    """Return a column's distinct cells, or a few of each kind if they are all plain numbers."""
    cells = pc.unique(column.cast(pa.string()))
    if len(cells) <= WITNESSES or plain.numbers(pa.chunked_array([cells])) is None:
        return cells
    codes = cells.filter(cell_types.are_codes(cells))
    fractions = cells.filter(pc.match_substring(cells, "."))
    return pa.concat_arrays([cells[:WITNESSES], codes[:WITNESSES], fractions[:WITNESSES]])
