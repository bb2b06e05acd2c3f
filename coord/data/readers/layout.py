"""Where a sheet of text starts, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.base import limits
from coord.data import columns
from coord.data.readers.request import Request
from coord.errors import InputError, listed, quoted

Rows = Sequence[Sequence[str]]

Names = list[str] | None
SAMPLE_ROWS = 200
NOTHING = r"^[\s,;]*$"  # Excel pads rows with another separator, once a file has been through two.
_VALUE = re.compile(r"[-+(]?[$€£]?[.,]?\d[\d.,:/ TZeE+-]*[%€]?\)?")


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip().strip(",; ")) for cell in row)


def find(rows: Rows, width: int, name: str, request: Request) -> tuple[int, list[str]]:
    """How many rows come before the data, and a name for each of its `width` columns."""
    if not any(map(filled, rows)):
        raise InputError(f"{name} is empty. Give it a header and rows.")
    if width > limits.COLUMNS:
        raise InputError(f"{name} has over {limits.COLUMNS:,} columns, the limit. Keep fewer.")
    rows = [[cell.strip() for cell in row] for row in rows]
    start = _after_titles(rows, width)
    first = list(rows[start])
    rest = [row for row in rows[start + 1 :] if len(row) == width and filled(row)]
    names = request.given.columns or request.learnt.columns
    has_header = _is_header(first, rest, width, names, request)
    if names and not has_header:
        # A row that is mostly empty is data here, unless a blank row sets it apart.
        while start and len(rows[start - 1]) == width and filled(rows[start - 1]):
            start -= 1
        names = _given(names, width, name, request)
    elif not has_header:
        raise InputError(
            f"{name} seems to have no header: its first row is {listed(first, 4)}. Name its "
            f"{width} columns in data.columns. If that row is the header, list its names there."
        )
    else:
        if request.given.columns and not set(request.given.columns) & set(first):
            raise InputError(
                f"{name} has a header already: {listed(first, 4)}. Remove it, or data.columns."
            )
        is_padded = len(first) > width or not any(row[-1] for row in rest)
        # R leaves out the name of its first column, and some exports end rows with a separator.
        names = [*first, ""][:width] if is_padded or len(first) == width else ["", *first]
    if titles := [row for row in rows[:start] if filled(row)]:
        shown = quoted(" ".join(filter(None, titles[0])))
        request.note(f"{name}: {len(titles)} row(s) above the table are left out, such as {shown}.")
    request.found["columns"] = None if has_header else request.given.columns
    names = ["" if re.match(NOTHING, one) else one for one in names]
    is_spare = [not one and "" in names[:place] for place, one in enumerate(names)]
    return start + has_header, [unnamed(i) if is_spare[i] else n for i, n in enumerate(names)]


def unnamed(place: int) -> str:
    return f"(column {place + 1})"


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"(\(column \d+\))?", name) is not None


def _after_titles(rows: Rows, width: int) -> int:
    counts = [filled(row) for row in rows]
    most = max(counts)
    start = next(place for place, count in enumerate(counts) if count)
    for place in range(start, min(len(rows), 50)):
        row, count = rows[place], counts[place]
        fits = len(row) == width or (width - 1 <= len(row) == count > 1) or count == width
        # A title has a cell or two. A header may lack a name, but then it is the first.
        is_short = count < most and (count < most / 2 or count == 1)
        is_sparse = is_short and (most > 2 or row[:1] != [""])
        has_gap = 0 in counts[place + 1 : place + 2] and most in counts[place + 2 : place + 5]
        is_apart = has_gap and count < most and count <= 2
        is_comment = count > 0 and row[0].startswith("#") and len(row) != width
        if count and fits and not (is_sparse or is_apart or is_comment):
            return place
    return start


def _is_header(first: list[str], rest: Rows, width: int, names: Names, request: Request) -> bool:
    if len(first) != width or first == names or (request.kinds and {*request.kinds} <= {*first}):
        return True
    words = {cell for cell in first if not _VALUE.fullmatch(cell)}
    if names and len(words & set(names)) >= min(len(names), width) / 2:
        return True
    values, recurring, others, missing = [], 0, 0, (*columns.MISSING, *request.missing)
    for place, cell in enumerate(first):
        below = [row[place] for row in rest if row[place] not in missing]
        if cell in missing or not below:
            continue
        if sum(bool(_VALUE.fullmatch(one)) for one in below) < 0.9 * len(below):
            recurring, others = recurring + (cell in below), others + (cell not in below)
        elif cell in words and cell not in below:
            return True  # A word above a column of numbers.
        else:
            values.append(cell)
    if names:
        return False
    # Columns may be named by numbers, but those rise, as years, positions and wavelengths do.
    numbers = [float(cell) for cell in values if columns.is_number(cell)]
    steps = Counter(b - a for a, b in pairwise(numbers))
    is_rising = len(numbers) == len(values) > 1 and min(steps) > 0
    if is_rising and not recurring and (others or len(values) > 4 or set(steps) == {1}):
        return True
    return len(values) + recurring <= others or (not values and recurring < 2)


def _given(names: list[str], width: int, name: str, request: Request) -> list[str]:
    if request.kinds and width == len(names) - 1 and request.label not in request.kinds:
        names = [one for one in names if one != request.label]  # New rows have no label.
    if len(names) != width:
        raise InputError(
            f"{name} has {width} columns, and data.columns names {len(names)}. Name each of them."
        )
    return list(names)


def table(rows: Rows, names: list[str]) -> pa.Table:
    arrays = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table([pa.array(cells, pa.string()) for cells in arrays], names=names)


class BlankRows:
    """Takes the rows with nothing in them out of a file's batches.

    Among rows to predict only the last ones go, so that the predictions line up with the file.
    """

    def __init__(self, request: Request) -> None:
        self._keeps_inner = request.keeps_rows
        self.count = 0  # Of those that are out.

    def dropped(self, batch: pa.Table) -> pa.Table:
        is_blank = _are_blank(batch)
        if not self._keeps_inner:
            self.count += int(is_blank.sum())
            return batch.filter(~is_blank) if is_blank.any() else batch
        if is_blank.all():
            self.count += len(batch)
            return batch[:0]
        end = int(np.flatnonzero(~is_blank)[-1]) + 1
        earlier = table([[""] * batch.num_columns] * self.count, batch.column_names)
        self.count = len(batch) - end
        return pa.concat_tables([earlier, batch[:end]]) if len(earlier) else batch[:end]


def _are_blank(batch: pa.Table) -> np.ndarray:
    is_blank = np.ones(len(batch), dtype=bool)
    for array in batch.columns:
        is_blank &= np.asarray(pc.match_substring_regex(array, NOTHING))
        if not is_blank.any():
            break
    return is_blank
