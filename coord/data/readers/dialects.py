"""Find the separator and the quotes of a CSV file from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from coord.data.readers import layout
from coord.data.readers.request import Request

DELIMITERS = ("\t", ";", ",", "|")
RARE_IN_CELLS = ("\t", ";")
# A sample has this many characters, or room for this many lines like the first if that is more.
SAMPLE_CHARACTERS = 1 << 15
SAMPLE_LINES = 20
SINGLE_QUOTED_PER_LINE = 0.9  # With fewer such cells, single quotes are taken for apostrophes.

_EXCEL_HINT = re.compile(r'"?sep=(?P<delimiter>.)"?\r?\n')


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


class _Fit(NamedTuple):
    """How well a dialect fits a sample. An earlier field outweighs all later ones."""

    has_several_columns: bool
    rows_of_that_width: int
    has_expected_width: bool
    is_rare_in_cells: bool
    width: int


def detect(head: str, request: Request) -> tuple[Dialect, int]:
    """Return the dialect that gives most rows one width, and that width.

    CleverCSV is not used, because it takes decimal commas for separators.
    """
    sample = _sample(head)
    given = request.given.delimiter
    is_given = given is not None and given in sample
    delimiters = [str(given)] if is_given else _possible_delimiters(sample)
    expected_width = len(request.given.columns or request.learnt.columns or ())

    dialects = [_with_quoting(delimiter, sample) for delimiter in delimiters]
    fits = {dialect: _fit(dialect, sample, expected_width) for dialect in dialects}
    best = max(dialects, key=fits.__getitem__)
    width = fits[best].width
    if width == 1 and not is_given:
        return Dialect(",", best.quote), width
    return best, width


def _sample(head: str) -> str:
    """Return the first whole lines of the text, each ending in a newline."""
    line_end = "\n" if "\n" in head else "\r"
    size = max(SAMPLE_CHARACTERS, SAMPLE_LINES * head.find(line_end))
    last = head.find(line_end, size)
    if last >= 0:
        head = head[: last + 1]
    return head.replace(line_end, "\n")


def _possible_delimiters(sample: str) -> list[str]:
    hint = _EXCEL_HINT.match(sample)
    if hint:
        return [hint["delimiter"]]
    return [delimiter for delimiter in DELIMITERS if delimiter in sample] or [","]


def _with_quoting(delimiter: str, sample: str) -> Dialect:
    double_quoted = _paddings_of_quoted_cells(sample, delimiter, '"')
    single_quoted = _paddings_of_quoted_cells(sample, delimiter, "'")
    rows = sample.strip().count("\n")  # Those below the header.
    if not double_quoted and rows and len(single_quoted) >= rows * SINGLE_QUOTED_PER_LINE:
        return Dialect(delimiter, "'", is_padded=any(single_quoted))
    return Dialect(delimiter, '"', is_padded=any(double_quoted))


def _paddings_of_quoted_cells(sample: str, delimiter: str, quote: str) -> list[str]:
    """Return the spaces before each cell that is wholly in these quotes."""
    separator = re.escape(delimiter)
    cell_start = rf"(?:^|{separator})"
    quoted_text = rf"{quote}[^{quote}\n]*{quote}"
    cell_end = rf"(?={separator}|\r?$)"
    return re.findall(rf"{cell_start}( *){quoted_text} *{cell_end}", sample, re.MULTILINE)


def _fit(dialect: Dialect, sample: str, expected_width: int) -> _Fit:
    rows = islice(dialect.reader(io.StringIO(sample, newline="")), layout.SAMPLE_ROWS)
    widths = [len(row) for row in rows if layout.count_filled(row)]
    width = _table_width(widths)
    return _Fit(
        has_several_columns=width > 1,
        rows_of_that_width=widths.count(width),
        has_expected_width=width == expected_width,
        is_rare_in_cells=dialect.delimiter in RARE_IN_CELLS,
        width=width,
    )


def _table_width(widths: list[int]) -> int:
    """Return the table's width, given those of its first rows.

    Rows of one cell may be titles, however many they are. They count only if under half of the
    rows have the commonest other width, and the last row is not among those.
    """
    rows_by_width = Counter(widths)
    wider = [width for width in rows_by_width if width > 1]
    width = max(wider, key=lambda width: (rows_by_width[width], width), default=1)
    if rows_by_width[width] < len(widths) / 2 and widths[-1] != width:
        width, _ = rows_by_width.most_common(1)[0]
    return width
