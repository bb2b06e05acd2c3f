"""A sheet of text as rows of cells: its blank rows, its unnamed columns, and its Arrow table."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.base import limits
from coord.data.readers.request import Request
from coord.errors import InputError

Row = Sequence[str]
Rows = Sequence[Row]

SAMPLE_ROWS = 200  # A file's dialect and its header are found from this many rows.
# An empty cell. Excel pads rows with another separator, once a file has been through two.
NOTHING = r"^[\s,;]*$"

_PLACEHOLDER = re.compile(r"\(column \d+\)")


def count_filled(row: Row) -> int:
    """Return how many of the row's cells have something in them."""
    return sum(1 for cell in row if cell.strip().strip(",; "))


def check_width(width: int, table_name: str) -> None:
    if width > limits.COLUMNS:
        raise InputError(
            f"{table_name} has over {limits.COLUMNS:,} columns, the limit. Keep fewer."
        )


def with_placeholders(names: list[str]) -> list[str]:
    """Return the names with the first empty one as "", and later ones as "(column N)"."""
    names = ["" if re.match(NOTHING, name) else name for name in names]
    empty = [index for index, name in enumerate(names) if not name]
    for index in empty[1:]:
        names[index] = f"(column {index + 1})"
    return names


def is_unnamed(name: str) -> bool:
    return not name or _PLACEHOLDER.fullmatch(name) is not None


def table(rows: Rows, names: list[str]) -> pa.Table:
    """Return the rows as a table of strings."""
    by_column = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table([pa.array(cells, pa.string()) for cells in by_column], names=names)


class BlankRows:
    """Takes the rows with nothing in them out of a file's batches.

    Among rows to predict only the last ones go, so that the predictions line up with the file.
    """

    def __init__(self, request: Request) -> None:
        self._keeps_inner_rows = request.keeps_rows
        self.count = 0  # The rows that are out so far.

    def remove_from(self, batch: pa.Table) -> pa.Table:
        is_blank = _are_blank(batch)
        if self._keeps_inner_rows:
            return self._remove_trailing(batch, is_blank)
        self.count += int(is_blank.sum())
        return batch.filter(~is_blank) if is_blank.any() else batch

    def _remove_trailing(self, batch: pa.Table, is_blank: np.ndarray) -> pa.Table:
        """Hold back a batch's last blank rows, and put them back if a filled row follows them."""
        if is_blank.all():
            self.count += len(batch)
            return batch[:0]
        last_filled = int(np.flatnonzero(~is_blank)[-1])
        kept = batch[: last_filled + 1]
        if self.count:
            blank_row = [""] * batch.num_columns
            held_back = table([blank_row] * self.count, batch.column_names)
            kept = pa.concat_tables([held_back, kept])
        self.count = len(batch) - last_filled - 1
        return kept


def _are_blank(batch: pa.Table) -> np.ndarray:
    is_blank = np.ones(len(batch), dtype=bool)
    for cells in batch.columns:
        is_blank &= np.asarray(pc.match_substring_regex(cells, NOTHING))
        if not is_blank.any():
            break
    return is_blank
