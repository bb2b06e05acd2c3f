"""The first pass: hash each file, and list its row groups. Other formats are copied as Parquet."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
from pyarrow import parquet

from coord.data.large.passes import Answer, Desk
from coord.data.large.sources import COPIED_AT_ONCE, Source
from coord.data.readers import border, formats, plain
from coord.data.readers.request import Request
from coord.schema import Config, Record

PARTS_IN_A_PIECE = 4


class Segment(Record):
    """Row groups of one Parquet file: a source, or a copy of some of its rows."""

    source: int
    copy_of_rows: str | None = None  # Its key in the store.
    groups: list[int]
    rows: int
    names: dict[str, str]  # By what coord calls a column, what the file does.
    types: str  # The schema, past the border.

    @property
    def columns(self) -> pa.Schema:
        return pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(self.types)))


class Staged(Record):
    digest: str
    segments: list[Segment]
    has_point: dict[str, bool]  # For the columns of text that were made numbers,
    spoilt: list[str]  # and those that were only in some batches.
    notes: list[tuple[str, bool]]
    learnt: Config  # What the reader set in its `Request`.


def stage(
    desk: Desk, step: str, sources: list[Source], asked: Request, cells: int, at: int
) -> Answer:
    source, request = sources[at], replace(asked, notes=[], found={}, codes=set())
    converter, digest = plain.Converter(request), hashlib.sha256()
    with source.opened() as stream, formats.explained(source.name):
        is_parquet = stream.read(4) == b"PAR1"
        stream.seek(0)
        if is_parquet:
            segments = list(_row_groups(parquet.ParquetFile(stream), source, at, request, cells))
    if not is_parquet:
        with source.on_disk() as file:
            batches = (crossed(one, source, request) for one in formats.batches(file, request))
            converted = (converter.converted(one) if len(one) else one for one in batches)
            segments = list(_copied(desk, f"{step}-{at}", at, converted, cells))
    with source.opened() as stream:  # Last, so that a fault in the file shows early.
        while block := stream.read(COPIED_AT_ONCE):
            digest.update(block)
    learnt = {
        key: getattr(request, key) for key in ("found", "own_label", "own_group", "is_sparse")
    }
    staged = Staged(
        digest=digest.hexdigest(),
        segments=segments,
        has_point=converter.has_point,
        spoilt=sorted(converter.spoilt),
        notes=[(str(note), note.is_warning) for note in request.notes],
        learnt=learnt | {"codes": sorted(request.codes)},
    )
    return {"staged": pa.array([staged.model_dump_json()], pa.large_string())}


def crossed(batch: pa.Table, source: Source, request: Request) -> pa.Table:
    return border.crossed(border.with_partition(batch, source.partition), source.name, request)


def _row_groups(
    file: parquet.ParquetFile, source: Source, at: int, request: Request, cells: int
) -> Iterator[Segment]:
    own = formats.wanted_columns(file.schema_arrow.names, request)
    head = next(file.iter_batches(1000, None, own, False), None)  # A dictionary shows its kind.
    schema = crossed(pa.table(head or file.read_row_groups([], own)), source, request).schema
    about: Config = {"source": at, "names": dict(zip(schema.names, own, strict=False))}
    about["types"] = schema.serialize().hex().decode()
    groups, rows = list[int](), 0
    for group in range(file.num_row_groups):
        groups, rows = [*groups, group], rows + file.metadata.row_group(group).num_rows
        if rows * len(own) >= PARTS_IN_A_PIECE * cells:
            yield Segment(groups=groups, rows=rows, **about)
            groups, rows = [], 0
    yield Segment(groups=groups, rows=rows, **about)


def _copied(
    desk: Desk, name: str, at: int, batches: Iterator[pa.Table], cells: int
) -> Iterator[Segment]:
    for number, table in enumerate(joined(batches, cells // 2)):
        key = desk.key(f"{name}-{number}.parquet") if len(table) else None
        if key:
            with desk.store.writing(key) as file:
                options = {"use_dictionary": False, "write_statistics": False}
                parquet.write_table(table, file, len(table), **options)
        names = {column: column for column in table.column_names}
        about: Config = {"names": names, "types": table.schema.serialize().hex().decode()}
        yield Segment(source=at, copy_of_rows=key, groups=[0], rows=len(table), **about)


def joined(batches: Iterator[pa.Table], cells: int) -> Iterator[pa.Table]:
    """Those that have one schema, until they have so many cells."""
    held: list[pa.Table] = []
    for batch in batches:
        if held and held[0].schema != batch.schema:
            yield pa.concat_tables(held)
            held = []
        held.append(batch)
        if sum(map(len, held)) * batch.num_columns >= cells:
            table, held = pa.concat_tables(held), []
            yield table
    if held:
        yield pa.concat_tables(held)
