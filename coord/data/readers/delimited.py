"""Read CSV and its relatives. Every cell stays text here."""

import csv
import io
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import pyarrow as pa
import pyarrow.csv

from coord.base import limits
from coord.data.readers import dialects, headers, layout, text
from coord.data.readers.dialects import Dialect
from coord.data.readers.files import File
from coord.data.readers.request import Request
from coord.errors import InputError, quoted

BATCH_CELLS = 500_000
BLOCK_BYTES = 1 << 18  # Arrow parses a block twice as fast if it fits the processor's cache.
BLOCK_BYTES_PER_COLUMN = 8000  # A wide table needs larger blocks, each with many whole rows.


def batches(file: File, codec: str, head: str, request: Request) -> Iterator[pa.Table]:
    """Yield an empty table with the file's columns, and then its rows.

    `head` is the first of the file's `text.pieces`.
    """
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.LINE_BYTES))
    dialect, width = dialects.detect(head, request)
    request.found["delimiter"] = dialect.delimiter
    # In a file of one column, an empty line is a row with an empty cell.
    dialect = replace(dialect, has_empty_rows=request.keeps_rows and width == 1)

    rows = []
    lines_before_row = [0]  # A quoted cell may span lines.
    reader = dialect.reader(_lines(head))
    for row in islice(reader, layout.SAMPLE_ROWS):
        rows.append(row)
        lines_before_row.append(reader.line_num)
    header = headers.find(rows, width, file.name, request)
    yield layout.table([], header.names)

    skipped_lines = lines_before_row[header.first_data_row]
    skipped_characters = sum(map(len, islice(_lines(head), skipped_lines)))
    later_pieces = islice(text.pieces(file, codec), 1, None)
    pieces = chain([head[skipped_characters:]], later_pieces)
    blank_rows = layout.BlankRows(request)
    for batch in _Parser(pieces, dialect, header.names, file.name, skipped_lines).batches():
        yield blank_rows.remove_from(batch)
    if blank_rows.count:
        request.note(f"{file.name}: {blank_rows.count:,} row(s) with nothing in them are left out.")


def _lines(piece: str) -> io.StringIO:
    """Return the lines of the text, with their endings as they are."""
    return io.StringIO(piece, newline="")


class _Parser:
    """Parses the rows below the header, a piece of text at a time.

    Arrow reads each piece that it can. The csv module reads the others, and can name a bad line.
    """

    def __init__(
        self,
        pieces: Iterator[str],
        dialect: Dialect,
        names: list[str],
        file_name: str,
        lines_read: int,
    ) -> None:
        self._pieces = pieces
        self._dialect = dialect
        self._names = names
        self._file_name = file_name
        self._lines_read = lines_read
        self._unread_lines: deque[str] = deque()

    def batches(self) -> Iterator[pa.Table]:
        for piece in self._pieces:
            table = self._parse_with_arrow(piece)
            if table is None:
                yield from self._parse_with_csv(piece)
            else:
                self._lines_read += piece.count("\n") or piece.count("\r")
                yield table

    def _parse_with_arrow(self, piece: str) -> pa.Table | None:
        """Return the piece's rows, or None if Arrow cannot read them all.

        `open_csv` would stream a file, but its read-ahead thread aborts a process that exits in
        the middle of one.
        """
        dialect = self._dialect
        if dialect.is_padded:
            return None
        placeholders = [f"c{index}" for index in range(len(self._names))]
        block_size = max(BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * len(self._names))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(piece.encode()),
                pyarrow.csv.ReadOptions(
                    column_names=placeholders, block_size=block_size, use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.delimiter,
                    quote_char=dialect.quote,
                    newlines_in_values=dialect.quote in piece,
                    ignore_empty_lines=not dialect.has_empty_rows,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(placeholders, pa.string())),
            )
        except pa.ArrowInvalid:  # A line of spaces, a ragged row, or half of a quoted cell.
            return None
        if not len(table):
            return None
        last_cell = table.columns[-1][-1].as_py()
        if last_cell.endswith(("\n", "\r")):  # Its quote may close only in the next piece.
            return None
        return table.rename_columns(self._names)

    def _parse_with_csv(self, piece: str) -> Iterator[pa.Table]:
        width = len(self._names)
        lines_before = self._lines_read
        self._unread_lines.extend(_lines(piece))
        reader = self._dialect.reader(self._take_lines())
        rows = []
        while self._unread_lines:
            row = next(reader)
            if len(row) >= width and not layout.count_filled(row[width:]):
                rows.append(row[:width])
            elif not row and self._dialect.has_empty_rows:
                rows.append([""])
            elif layout.count_filled(row):
                raise self._ragged_row(row)
            self._lines_read = lines_before + reader.line_num
            if not self._unread_lines or len(rows) * width > BATCH_CELLS:
                yield layout.table(rows, self._names)
                rows = []

    def _take_lines(self) -> Iterator[str]:
        """Yield the unread lines. A row that goes on in the next piece takes that piece along."""
        while True:
            while self._unread_lines:
                yield self._unread_lines.popleft()
            piece = next(self._pieces, None)
            if piece is None:
                raise InputError(f"{self._where}, opens a quote that never closes. Fix it.")
            self._unread_lines.extend(_lines(piece))

    @property
    def _where(self) -> str:
        return f"{self._file_name}, line {self._lines_read + 1}"

    def _ragged_row(self, row: list[str]) -> InputError:
        return InputError(
            f"{self._where}, has {len(row)} cells, and the table has {len(self._names)} "
            f"columns: {quoted(self._dialect.delimiter.join(row))}. Remove or fix that row, put "
            "quotes round a cell that holds the separator, or set data.delimiter."
        )
