"""CSV and its relatives. Every cell stays text here."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from coord.base import limits
from coord.data.readers import layout, text
from coord.data.readers.files import File
from coord.data.readers.request import Request
from coord.errors import InputError, quoted

DELIMITERS = "\t;,|"


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str
    is_padded: bool  # A space comes before some opening quote, which Arrow would not see.

    def reader(self, piece: str) -> Any:
        lines = io.StringIO(piece, newline="")
        return csv.reader(
            lines, delimiter=self.delimiter, quotechar=self.quote, skipinitialspace=True
        )


def batches(file: File, codec: str, head: str, request: Request) -> Iterator[pa.Table]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))
    dialect, width = _sniffed(head, request)
    request.found["delimiter"] = dialect.delimiter
    reader, rows, ends = dialect.reader(head), [], [0]
    for row in islice(reader, layout.SAMPLE_ROWS):
        rows.append(row)
        ends.append(reader.line_num)
    if not any(map(layout.filled, rows)):
        raise InputError(f"{file.name} is empty. Give it a header and rows.")
    skipped, names = layout.find(rows, width, file.name, request)
    line = ends[skipped]
    offset, blank = sum(map(len, islice(io.StringIO(head, newline=""), line))), 0
    for piece in text.pieces(file, codec, dialect.quote):
        piece, offset = piece[offset:], max(0, offset - len(piece))
        parsed = _parsed(piece, dialect, names, f"{file.name}, line", line)
        line += piece.count("\n") or piece.count("\r")
        yield (batch := layout.without_blank_rows(parsed))
        blank += len(parsed) - len(batch)
    if blank:
        request.note(f"Warning: {file.name}: {blank:,} row(s) with nothing in them are left out.")


def _sniffed(head: str, request: Request) -> tuple[Dialect, int]:
    """The delimiter that gives the most rows one width."""
    mark = "\n" if "\n" in head else "\r"
    head = head[: head.find(mark, max(1 << 15, 20 * head.find(mark))) + 1 or None].replace(
        mark, "\n"
    )
    stated = re.match(r'"?sep=(.)"?\r?\n', head)
    asked = request.given.delimiter if (request.given.delimiter or "\0") in head else None
    names = request.given.columns or request.learnt.columns or ()
    best: tuple[Any, Dialect, int] | None = None
    for delimiter in asked or (
        stated[1] if stated else [d for d in DELIMITERS if d in head] or ","
    ):
        edge = re.escape(delimiter)
        quoting = {
            quote: re.findall(
                rf"(?m)(?:^|{edge})( *){quote}[^{quote}\n]*{quote} *(?={edge}|\r?$)", head
            )
            for quote in "\"'"
        }
        is_single = not quoting['"'] and len(quoting["'"]) >= head.strip().count("\n") * 0.9 > 0
        quote = "'" if is_single else '"'
        dialect = Dialect(delimiter, quote, any(quoting[quote]))
        rows = [r for r in islice(dialect.reader(head), layout.SAMPLE_ROWS) if layout.filled(r)]
        widths = Counter(map(len, rows))
        width = max(widths, key=lambda w: (widths[w] * (w > 1), w), default=1)
        if widths[width] < len(rows) / 2 and len(rows[-1]) != width:
            width = widths.most_common(1)[0][0]
        score = width > 1, widths[width], width == len(names), delimiter in "\t;", width
        if best is None or score > best[0]:
            best = score, dialect, width
    assert best
    return (Dialect(",", best[1].quote, False) if best[2] == 1 and not asked else best[1]), best[2]


def _parsed(piece: str, dialect: Dialect, names: list[str], where: str, line: int) -> pa.Table:
    if dialect.is_padded or not piece.strip():
        return _slowly(piece, dialect, names, where, line)
    own = [f"c{i}" for i in range(len(names))]
    content = (piece if piece.endswith(("\n", "\r")) else piece + "\n").encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=own, block_size=len(content) + 1, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter, quote_char=dialect.quote, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(own, pa.string())),
        )
    except pa.ArrowInvalid:  # A line of spaces, a padded quote, or a row to complain of.
        return _slowly(piece, dialect, names, where, line)
    if len(table) and table[-1][-1].as_py().endswith(("\n", "\r")):
        return _slowly(piece, dialect, names, where, line)
    return table.rename_columns(names)


def _slowly(piece: str, dialect: Dialect, names: list[str], where: str, line: int) -> pa.Table:
    reader, rows, start, width = dialect.reader(piece + "\n"), [], 1, len(names)
    is_open = not piece.rstrip().endswith(dialect.quote)
    for row in reader:
        if len(row) >= width and not layout.filled(row[width:]):
            rows.append(row[:width])
        elif layout.filled(row):
            raise InputError(
                f"{where} {line + start}, has {len(row)} cells, and the table has {width} columns: "
                f"{quoted(dialect.delimiter.join(row))}. Remove or mend that row, put quotes round "
                "a cell that holds the separator, or set data.delimiter."
            )
        last, start = (row, start), reader.line_num + 1
    if is_open and last[0] and last[0][-1].endswith("\n"):
        raise InputError(f"{where} {line + last[1]}, opens a quote that never closes. Mend it.")
    return layout.table(rows, names)
