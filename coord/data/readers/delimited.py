"""CSV and its relatives. Every cell stays text here."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from coord.base import limits
from coord.data.readers import layout, text
from coord.data.readers.files import File
from coord.data.readers.request import Request
from coord.errors import InputError, quoted

DELIMITERS = "\t;,|"
BATCH_CELLS = 500_000
BLOCK_BYTES = 1 << 18  # Arrow parses a block twice as fast if it fits the processor's cache.


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    is_padded: bool = False  # A space comes before some opening quote, which Arrow would not see.
    has_empty_rows: bool = False

    def reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(
            lines, quotechar=self.quote, delimiter=self.delimiter, skipinitialspace=True
        )

    def shape(self, head: str) -> tuple[int, int]:
        """How many rows have the table's width, and that width."""
        rows = list(islice(self.reader(io.StringIO(head, "")), layout.SAMPLE_ROWS))
        rows = list(filter(layout.filled, rows))
        widths = Counter(map(len, rows))
        width = max(widths, key=lambda w: (widths[w] * (w > 1), w), default=1)
        if widths[width] < len(rows) / 2 and len(rows[-1]) != width:
            width = widths.most_common(1)[0][0]
        return widths[width], width


def batches(file: File, codec: str, head: str, request: Request) -> Iterator[pa.Table]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))
    dialect, width = _dialect(head, request)
    request.found["delimiter"] = dialect.delimiter
    reader, rows, ends = dialect.reader(io.StringIO(head, newline="")), [], [0]
    for row in islice(reader, layout.SAMPLE_ROWS):
        rows.append(row)
        ends.append(reader.line_num)
    skipped, names = layout.find(rows, width, file.name, request)
    offset = sum(map(len, islice(io.StringIO(head, newline=""), ends[skipped])))
    body = chain([head[offset:]], islice(text.pieces(file, codec), 1, None))
    blank = layout.BlankRows(request)
    # In a file of one column, an empty line is a row with an empty cell.
    dialect = replace(dialect, has_empty_rows=request.keeps_rows and width == 1)
    yield layout.table([], names)
    for parsed in _parsed(body, dialect, names, file.name, ends[skipped]):
        yield blank.dropped(parsed)
    if blank.count:
        request.note(f"{file.name}: {blank.count:,} row(s) with nothing in them are left out.")


def _dialect(head: str, request: Request) -> tuple[Dialect, int]:
    """The one that gives most rows one width. CleverCSV takes decimal commas for separators."""
    mark = "\n" if "\n" in head else "\r"
    head = head[: head.find(mark, max(1 << 15, 20 * head.find(mark))) + 1 or None]
    head = head.replace(mark, "\n")
    stated = re.match(r'"?sep=(.)"?\r?\n', head)
    asked = request.given.delimiter if (request.given.delimiter or "\0") in head else None
    known, fits = len(request.given.columns or request.learnt.columns or ()), {}
    for one in asked or (stated[1] if stated else [d for d in DELIMITERS if d in head] or ","):
        rows, width = (dialect := _quoting(head, one)).shape(head)
        fits[dialect] = width > 1, rows, width == known, one in "\t;", width
    best, (*_, width) = max(fits.items(), key=lambda item: item[1])
    return best if width > 1 or asked else Dialect(",", best.quote), width


def _quoting(head: str, delimiter: str) -> Dialect:
    cell = r"(?m)(?:^|{0})( *){1}[^{1}\n]*{1} *(?={0}|\r?$)"
    double, single = (re.findall(cell.format(re.escape(delimiter), quote), head) for quote in "\"'")
    is_single = not double and len(single) >= head.strip().count("\n") * 0.9 > 0
    return Dialect(delimiter, "'" if is_single else '"', any(single if is_single else double))


def _by_arrow(piece: str, dialect: Dialect, names: list[str]) -> pa.Table | None:
    """Not `open_csv`: its read-ahead thread aborts a process that exits in the middle of a file."""
    own, content = [f"c{i}" for i in range(len(names))], piece.encode()
    block, has_quotes = max(BLOCK_BYTES, 8000 * len(names)), dialect.quote in piece
    with suppress(pa.ArrowInvalid):  # A line of spaces, a ragged row, or half of a quoted cell.
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=own, block_size=block, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                quote_char=dialect.quote,
                newlines_in_values=has_quotes,
                ignore_empty_lines=not dialect.has_empty_rows,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(own, pa.string())),
        )
        if len(table) and not table[-1][-1].as_py().endswith(("\n", "\r")):  # Its quotes closed.
            return table.rename_columns(names)
    return None


def _parsed(
    pieces: Iterator[str], dialect: Dialect, names: list[str], file: str, line: int
) -> Iterator[pa.Table]:
    """Arrow reads what it can. The csv module reads on from there, and can name a bad line."""
    lines, width = deque[str](), len(names)

    def feed() -> Iterator[str]:
        for piece in chain([""], pieces):
            lines.extend(io.StringIO(piece, newline=""))
            while lines:
                yield lines.popleft()
        raise InputError(f"{file}, line {line + 1}, opens a quote that never closes. Fix it.")

    for piece in pieces:
        if not dialect.is_padded and (table := _by_arrow(piece, dialect, names)):
            line += piece.count("\n") or piece.count("\r")
            yield table
            continue
        lines.extend(io.StringIO(piece, newline=""))
        reader, rows, first = dialect.reader(feed()), [], line
        while lines:  # A row that goes on in the next piece takes that one along.
            if len(row := next(reader)) >= width and not layout.filled(row[width:]):
                rows.append(row[:width])
            elif not row and dialect.has_empty_rows:
                rows.append([""])
            elif layout.filled(row):
                raise InputError(
                    f"{file}, line {line + 1}, has {len(row)} cells, and the table has {width} "
                    f"columns: {quoted(dialect.delimiter.join(row))}. Remove or fix that row, put "
                    "quotes round a cell that holds the separator, or set data.delimiter."
                )
            line = first + reader.line_num
            if not lines or len(rows) * width > BATCH_CELLS:
                yield layout.table(rows, names)
                rows = []
