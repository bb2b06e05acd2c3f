"""Find where the table starts in a sheet of text, and what its columns are called."""

import re
from dataclasses import dataclass
from itertools import pairwise

from coord.data import cell_types
from coord.data.readers import layout
from coord.data.readers.layout import Row, Rows, count_filled
from coord.data.readers.request import Request
from coord.errors import InputError, listed, quoted
from coord.portable.values import MISSING

MOST_TITLE_ROWS = 50
VALUE_SHARE = 0.9  # A column holds numbers or dates if this share of its cells look like them.
LONG_RISE = 5  # So many numbers in a row seldom rise by chance.

_VALUE = re.compile(
    r"""
    [-+(]? [$€£]?        # A sign and a currency.
    [.,]? \d             # The first digit.
    [\d.,:/\ TZeE+-]*    # The rest of a number, a date or a time.
    [%€]? \)?
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_data_row: int  # Above it are titles, blank rows and the header itself.


def find(rows: Rows, width: int, file_name: str, request: Request) -> Header:
    """Return the header of a sheet that has `width` columns, and starts with these rows."""
    if not any(map(count_filled, rows)):
        raise InputError(f"{file_name} is empty. Give it a header and rows.")
    layout.check_width(width, file_name)
    rows = [[cell.strip() for cell in row] for row in rows]
    start = _first_row_below_titles(rows, width)
    first = rows[start]
    body = [row for row in rows[start + 1 :] if _is_data(row, width)]
    known_names = request.given.columns or request.learnt.columns or []

    if _is_header(first, body, width, known_names, request):
        names = _names_in_header(first, body, width, file_name, request)
        first_data_row = start + 1
        request.found["columns"] = None
    elif known_names:
        names = _names_without_header(known_names, width, file_name, request)
        # A row that is mostly empty is data here, unless a blank row sets it apart.
        while start and _is_data(rows[start - 1], width):
            start -= 1
        first_data_row = start
        request.found["columns"] = request.given.columns
    else:
        raise InputError(
            f"{file_name} seems to have no header: its first row is {listed(first, 4)}. Name its "
            f"{width} columns in data.columns. If that row is the header, list its names there."
        )

    titles = [row for row in rows[:start] if count_filled(row)]
    if titles:
        example = quoted(" ".join(cell for cell in titles[0] if cell))
        request.note(
            f"{file_name}: {len(titles)} row(s) above the table are left out, such as {example}."
        )
    return Header(layout.with_placeholders(names), first_data_row)


def _is_data(row: Row, width: int) -> bool:
    return len(row) == width and count_filled(row) > 0


def _first_row_below_titles(rows: Rows, width: int) -> int:
    """Return the place of the table's first row, or else that of the first row with anything."""
    filled = [count_filled(row) for row in rows]
    nonblank = [index for index, count in enumerate(filled) if count]
    for index in nonblank:
        if index >= MOST_TITLE_ROWS:
            break
        row = rows[index]
        if _fits_width(row, filled[index], width) and not _is_title(row, index, filled):
            return index
    return nonblank[0]


def _fits_width(row: Row, filled: int, width: int) -> bool:
    if len(row) == width:
        return True
    if row[0].startswith("#"):  # A comment.
        return False
    is_full = filled == len(row) and filled > 1
    return filled == width or (is_full and len(row) >= width - 1)


def _is_title(row: Row, index: int, filled: list[int]) -> bool:
    """Tell whether a row is too empty for a header. `filled` counts the cells of every row."""
    count = filled[index]
    fullest = max(filled)
    if count == fullest:
        return False
    # A title has a cell or two. A header may lack a name, but then it is the first.
    is_mostly_empty = count < fullest / 2 or count == 1
    lacks_only_first_name = fullest <= 2 and row[0] == ""
    if is_mostly_empty and not lacks_only_first_name:
        return True
    is_next_blank = index + 1 < len(filled) and filled[index + 1] == 0
    does_table_follow = fullest in filled[index + 2 : index + 5]
    return count <= 2 and is_next_blank and does_table_follow


def _is_header(
    first: Row, body: Rows, width: int, known_names: list[str], request: Request
) -> bool:
    """Tell whether the table's first row holds names, and not data like the rows below it."""
    if len(first) != width or first == known_names:
        return True
    if request.kinds and set(request.kinds) <= set(first):
        return True
    words = {cell for cell in first if not _VALUE.fullmatch(cell)}
    if known_names and len(words & set(known_names)) >= min(len(known_names), width) / 2:
        return True

    missing = (*MISSING, *request.missing)
    values = []  # The row's cells above columns of numbers or dates.
    recurring = 0  # Its cells above columns of text that have them too, as they would data.
    unique = 0  # Its cells above other columns of text.
    for index, cell in enumerate(first):
        below = [row[index] for row in body if row[index] not in missing]
        if cell in missing or not below:
            continue
        if _are_values(below):
            if cell in words and cell not in below:
                return True  # A word above a column of numbers.
            values.append(cell)
        elif cell in below:
            recurring += 1
        else:
            unique += 1

    if known_names:
        return False
    if not recurring and _are_numbered_columns(values, has_other_names=unique > 0):
        return True
    if not values and recurring < 2:
        return True
    return len(values) + recurring <= unique


def _are_values(cells: list[str]) -> bool:
    return sum(1 for cell in cells if _VALUE.fullmatch(cell)) >= VALUE_SHARE * len(cells)


def _are_numbered_columns(cells: list[str], has_other_names: bool) -> bool:
    """Tell whether numbers name columns. Those rise, as years, positions and wavelengths do."""
    if len(cells) < 2 or not all(map(cell_types.is_number, cells)):
        return False
    steps = {later - earlier for earlier, later in pairwise(map(float, cells))}
    if min(steps) <= 0:
        return False
    return has_other_names or len(cells) >= LONG_RISE or steps == {1}


def _names_in_header(
    header: Row, body: Rows, width: int, file_name: str, request: Request
) -> list[str]:
    if request.given.columns and not set(request.given.columns) & set(header):
        raise InputError(
            f"{file_name} has a header already: {listed(header, 4)}. Remove it, or data.columns."
        )
    if len(header) >= width:
        return list(header[:width])
    if any(row[-1] for row in body):
        return ["", *header]  # R leaves out the name of its first column.
    return [*header, ""]  # Some exports end each row of data with a separator.


def _names_without_header(
    names: list[str], width: int, file_name: str, request: Request
) -> list[str]:
    if request.kinds and width == len(names) - 1 and request.label not in request.kinds:
        names = [name for name in names if name != request.label]  # New rows have no label.
    if len(names) != width:
        raise InputError(
            f"{file_name} has {width} columns, and data.columns names {len(names)}. "
            "Name each of them."
        )
    return names
