"""The first pass: hash each file, and list its row groups. Other formats are copied as Parquet."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
from pyarrow import parquet

from coord.data.large.orders import StoredNote
from coord.data.large.passes import Answer, Desk, Passes
from coord.data.large.sources import COPIED_AT_ONCE, Source
from coord.data.readers import border, formats, plain
from coord.data.readers.request import Request
from coord.schema import Config, Record

PARTS_IN_A_PIECE = 4
HEAD_ROWS = 1000


class Segment(Record):
    """Row groups of one Parquet file: a source, or a copy of some of its rows."""

    source: int
    copy_of_rows: str | None = None  # Its key in the store.
    groups: list[int]
    rows: int
    names: dict[str, str]  # By what coord calls a column, what the file does.
    types: str  # The schema as coord reads it, serialised and in hexadecimal.

    @property
    def columns(self) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(self.types)))


class Learnt(Record):
    """What the reader of a file set in its `Request`."""

    found: Config
    own_label: str | None
    own_group: str | None
    is_sparse: bool
    codes: list[str]

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(
            found=request.found,
            own_label=request.own_label,
            own_group=request.own_group,
            is_sparse=request.is_sparse,
            codes=sorted(request.codes),
        )

    def add_to(self, request: Request) -> None:
        request.found |= self.found
        request.own_label = self.own_label or request.own_label
        request.own_group = self.own_group or request.own_group
        request.is_sparse = self.is_sparse or request.is_sparse
        request.codes.update(self.codes)


class Staged(Record):
    """The answer for one file."""

    digest: str
    segments: list[Segment]
    has_point: dict[str, bool]  # For each column of text that was made numbers.
    spoilt: list[str]  # The columns of text that were numbers in only some batches.
    notes: list[StoredNote]
    learnt: Learnt


def stage(
    passes: Passes, tag: str, name: str, sources: list[Source], request: Request, cells: int
) -> list[Staged]:
    """Stage each file of the table `name`. `tag` sets its steps apart from other tables'."""

    def run(step: str, request: Request) -> list[Staged]:
        stager = _Stager(passes.desk, step, sources, request, cells)
        answers = passes.run(step, f"Reading {name}", stager.stage, len(sources))
        return [Staged.model_validate_json(answer["staged"][0].as_py()) for answer in answers]

    files = run(f"{tag}-files", request)
    converted = {column for file in files for column in (*file.has_point, *file.spoilt)}
    texts = set()
    for schema in distinct_schemas(files):
        texts |= {field.name for field in schema if pa.types.is_string(field.type)}
    mixed = converted & texts
    if not mixed:
        return files
    # Their spelling is in doubt, so their text is needed.
    return run(f"{tag}-again", replace(request, untouched={*request.untouched, *mixed}))


def distinct_schemas(files: list[Staged]) -> list[pa.Schema]:
    """Return each schema that some row has."""
    segments = [segment for file in files for segment in file.segments if segment.rows]
    by_types = {segment.types: segment for segment in segments}
    return [segment.columns for segment in by_types.values()]


def crossed(batch: pa.Table, source: Source, request: Request) -> pa.Table:
    """Return a batch with its folder's keys as columns, and coord's names and types."""
    return border.crossed(border.with_partition(batch, source.partition), source.name, request)


def joined(batches: Iterator[pa.Table], cells: int) -> Iterator[pa.Table]:
    """Join batches that have one schema, until they have so many cells."""
    waiting: list[pa.Table] = []
    for batch in batches:
        if waiting and waiting[0].schema != batch.schema:
            yield pa.concat_tables(waiting)
            waiting = []
        waiting.append(batch)
        if sum(map(len, waiting)) * batch.num_columns >= cells:
            yield pa.concat_tables(waiting)
            waiting = []
    if waiting:
        yield pa.concat_tables(waiting)


@dataclass(frozen=True)
class _Stager:
    desk: Desk
    step: str
    sources: list[Source]
    request: Request
    cells: int  # In a part.

    def stage(self, place: int) -> Answer:
        request = replace(self.request, notes=[], found={}, codes=set())
        converter = plain.Converter(request)
        segments = self._segments(place, request, converter)
        staged = Staged(
            digest=_hash(self.sources[place]),  # Last, so that a fault in the file shows early.
            segments=segments,
            has_point=converter.has_point,
            spoilt=sorted(converter.spoilt),
            notes=[StoredNote.of(note) for note in request.notes],
            learnt=Learnt.of(request),
        )
        return {"staged": pa.array([staged.model_dump_json()], pa.large_string())}

    def _segments(self, place: int, request: Request, converter: plain.Converter) -> list[Segment]:
        source = self.sources[place]
        with source.opened() as stream, formats.explained(source.name):
            if stream.read(4) == b"PAR1":
                stream.seek(0)
                return list(self._row_groups(parquet.ParquetFile(stream), place, request))
        with source.on_disk() as file:
            batches = (crossed(batch, source, request) for batch in formats.batches(file, request))
            converted = (converter.converted(batch) if len(batch) else batch for batch in batches)
            return list(self._copies(converted, place))

    def _row_groups(
        self, file: parquet.ParquetFile, place: int, request: Request
    ) -> Iterator[Segment]:
        wanted = request.wanted_columns(file.schema_arrow.names)
        # Some rows are read, because a dictionary shows its kind only by its values.
        head = next(file.iter_batches(HEAD_ROWS, columns=wanted, use_threads=False), None)
        table = pa.table(head or file.read_row_groups([], wanted))
        schema = crossed(table, self.sources[place], request).schema
        names = dict(zip(schema.names, wanted, strict=False))
        types = _serialised(schema)
        groups = []
        rows = 0
        for group in range(file.num_row_groups):
            groups.append(group)
            rows += file.metadata.row_group(group).num_rows
            if rows * len(wanted) >= PARTS_IN_A_PIECE * self.cells:
                yield Segment(source=place, groups=groups, rows=rows, names=names, types=types)
                groups = []
                rows = 0
        yield Segment(source=place, groups=groups, rows=rows, names=names, types=types)

    def _copies(self, batches: Iterator[pa.Table], place: int) -> Iterator[Segment]:
        for number, table in enumerate(joined(batches, self.cells // 2)):
            key = None
            if len(table):
                key = self.desk.key(f"{self.step}-{place}-{number}.parquet")
                with self.desk.store.writing(key) as file:
                    parquet.write_table(
                        table, file, len(table), use_dictionary=False, write_statistics=False
                    )
            yield Segment(
                source=place,
                copy_of_rows=key,
                groups=[0],
                rows=len(table),
                names={name: name for name in table.column_names},
                types=_serialised(table.schema),
            )


def _hash(source: Source) -> str:
    digest = hashlib.sha256()
    with source.opened() as stream:
        while block := stream.read(COPIED_AT_ONCE):
            digest.update(block)
    return digest.hexdigest()


def _serialised(schema: pa.Schema) -> str:
    return str(schema.serialize().hex().decode())
