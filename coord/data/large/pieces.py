"""A large table in pieces, each of which reads as its rows would in the whole."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from coord.data import columns, tables
from coord.data.large import staging
from coord.data.large.passes import Answer, Passes
from coord.data.large.sources import Source
from coord.data.large.staging import Segment, Staged
from coord.data.readers import counts, layout, plain
from coord.data.readers.formats import explained
from coord.data.readers.request import Request
from coord.data.readers.spelling import Survey
from coord.errors import InputError
from coord.schema import Note, warning

WITNESSES = 1000  # Cells that speak for a piece's column of plain numbers.
MOST_SURVEYED = 200_000  # Distinct cells of a column, at a time.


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
        self.desk, self.tag, self.name, self.cells = passes.desk, tag, name, cells
        self._sources = sources
        self._survey: Survey | None = None
        # It goes to other processes, so it has no hash and no notes.
        self._request = replace(request, streams=True, digest=None, notes=[])
        staged = self._staged(passes)
        for source, one in zip(sources, staged, strict=True):
            self._learn(one, source, request)
        segments = [segment for one in staged for segment in one.segments]
        self._schema = self._unified(staged, request.is_sparse)
        self._pieces = self._grouped([segment for segment in segments if segment.rows])
        self.starts = np.cumsum([0, *(sum(s.rows for s in piece) for piece in self._pieces)])
        has_point = {k: True for one in staged for k, v in one.has_point.items() if v}
        self._surveyed(passes, has_point, request)

    def __len__(self) -> int:
        return len(self._pieces)

    @property
    def names(self) -> list[str]:
        return list(self._schema.names)

    def empty(self) -> pa.Table:
        """With the types that its batches have."""
        return self._respelt(self._schema.empty_table())

    def _staged(self, passes: Passes) -> list[Staged]:
        def run(step: str, request: Request) -> list[Staged]:
            stage = partial(staging.stage, self.desk, step, self._sources, request, self.cells)
            answers = passes.run(step, f"Reading {self.name}", stage, len(self._sources))
            return [Staged.model_validate_json(one["staged"][0].as_py()) for one in answers]

        staged = run(f"{self.tag}-files", self._request)
        converted = {name for one in staged for name in (*one.has_point, *one.spoilt)}
        schemas = {s.types: s.columns for one in staged for s in one.segments if s.rows}.values()
        text = {field.name for one in schemas for field in one if pa.types.is_string(field.type)}
        if mixed := converted & text:  # Their spelling is in doubt, so their text is needed.
            untouched = {*self._request.untouched, *mixed}
            return run(f"{self.tag}-again", replace(self._request, untouched=untouched))
        return staged

    def _learn(self, staged: Staged, source: Source, request: Request) -> None:
        request.digest.update(repr([repr(source.partition), staged.digest]).encode())
        for text, is_warning in staged.notes:
            request.note(text.removeprefix(warning("")), warning if is_warning else Note)
        for one in request, self._request:
            one.found |= staged.learnt["found"]
            one.codes.update(staged.learnt["codes"])
            for key in "own_label", "own_group", "is_sparse":
                setattr(one, key, staged.learnt[key] or getattr(one, key))

    def _unified(self, staged: list[Staged], is_sparse: bool) -> pa.Schema:
        each = [{name for s in one.segments for name in s.columns.names} for one in staged]
        for source, names in zip(self._sources, () if is_sparse else each, strict=False):
            tables.check_alike(source.name, names, self._sources[0].name, each[0])
        segments = [segment for one in staged for segment in one.segments]
        distinct = {one.types: one for one in segments if one.rows}.values() or segments[:1]
        try:
            schema = pa.unify_schemas([s.columns for s in distinct], promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(
                f"the files of {self.name} disagree: {error}. Save them alike."
            ) from None
        return tables.filled(schema.empty_table(), schema.names, self._request).schema

    def _grouped(self, segments: list[Segment]) -> list[list[Segment]]:
        pieces: list[list[Segment]] = []
        rows, enough = 0, staging.PARTS_IN_A_PIECE * self.cells / len(self._schema)
        for segment in segments:
            if not pieces or rows + segment.rows / 2 > enough:
                pieces.append([])
                rows = 0
            pieces[-1].append(segment)
            rows += segment.rows
        return pieces

    def _surveyed(self, passes: Passes, has_point: dict[str, bool], request: Request) -> None:
        survey, empty = Survey(self.name, request), self._schema.empty_table()
        survey.add_converted(has_point)
        survey.add(empty.select([name for name in self.names if not columns.is_text(empty[name])]))
        strings = (name for name in self.names if columns.is_text(empty[name]))
        blank = {name for name in strings if request.kinds is None and layout.is_unnamed(name)}
        texts = [name for name in self.names if name in blank or survey.is_text(name, empty[name])]
        seen = {name: pa.chunked_array([], pa.string()) for name in texts}
        title, look = f"Checking {self.name}", partial(self._witnesses, texts)
        for answer in passes.run(f"{self.tag}-spelling", title, look, len(self) * bool(texts)):
            for place, name in enumerate(texts):
                cells = pa.chunked_array([*seen[name].chunks, answer[str(place)]])
                seen[name] = pa.chunked_array([pc.unique(cells)])
                blank -= set() if tables.is_padding(name, cells) else {name}
                if len(seen[name]) > MOST_SURVEYED:
                    survey.add(pa.table({name: seen[name]}))
                    seen[name] = seen[name][:0]
        for name in texts:
            if name not in blank:
                survey.add(pa.table({name: seen[name]}))
        survey.decide()
        self._schema = pa.schema([field for field in self._schema if field.name not in blank])
        self._survey = survey.told(self._request)
        self._find_counts(passes, survey)

    def _find_counts(self, passes: Passes, survey: Survey) -> None:
        """Look for dates among train's numbers. Both requests share the meanings that it finds."""
        if not len(self) or self._request.kinds is not None:
            return
        names = survey.may_count_dates(next(self.batches(0)))
        if not names:
            return
        title, look = f"Looking for dates in {self.name}", partial(self._counts, names)
        answers = list(passes.run(f"{self.tag}-counts", title, look, len(self)))
        for place, name in enumerate(names):
            survey.add_counts(name, np.concatenate([one[str(place)] for one in answers]))

    def _counts(self, names: list[str], piece: int) -> Answer:
        found: list[list[np.ndarray]] = [[] for _ in names]
        for batch in self.batches(piece, names):
            for own, name in zip(found, names, strict=True):
                own.append(counts.witnesses(batch[name]))
        return {str(place): pa.array(np.concatenate(own)) for place, own in enumerate(found)}

    def _witnesses(self, names: list[str], piece: int) -> Answer:
        """Each column's distinct cells, or a few if they are all plain numbers."""
        found: dict[str, list[pa.Array]] = {name: [] for name in names}
        for batch in self.batches(piece, names):
            for name in names:
                cells = pc.unique(batch[name].cast(pa.string()))
                if len(cells) > WITNESSES and plain.numbers(pa.chunked_array([cells])) is not None:
                    odd = columns.are_codes(cells), pc.match_substring(cells, ".")
                    some = (cells, *map(cells.filter, odd))
                    cells = pa.concat_arrays([one[:WITNESSES] for one in some])
                found[name].append(cells)
        return {str(at): pc.unique(pa.chunked_array(found[name])) for at, name in enumerate(names)}

    def batches(self, piece: int, names: Sequence[str] | None = None) -> Iterator[pa.Table]:
        schema = pa.schema(map(self._schema.field, dict.fromkeys(names or self.names)))
        each = (batch for one in self._pieces[piece] for batch in self._read(one, schema))
        return map(self._respelt, staging.joined(each, self.cells * 3 // 4))

    def _respelt(self, batch: pa.Table) -> pa.Table:
        return self._survey.respelt(batch) if self._survey else batch

    def _read(self, segment: Segment, schema: pa.Schema) -> Iterator[pa.Table]:
        source, key = self._sources[segment.source], segment.copy_of_rows
        own = [segment.names[name] for name in schema.names if name in segment.names]
        own = own or list(segment.names.values())[:1]
        with (
            self.desk.store.open(key) if key else source.opened() as stream,
            explained(source.name),
        ):
            buffer = 1 << (20 if "://" in source.url else 16)
            file = parquet.ParquetFile(stream, buffer_size=buffer, pre_buffer=False)
            for batch in file.iter_batches(
                max(1, self.cells // len(own)), segment.groups, own, False
            ):
                table = staging.crossed(pa.table(batch), source, self._request)
                table = tables.filled(table, schema.names, self._request)
                yield table.select(schema.names).cast(schema, safe=False)
