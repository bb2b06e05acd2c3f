"""Refuse a table that ends in a row of totals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types
from coord.data.columns import Column
from coord.errors import InputError, listed

FEWEST_SUMMED = 10
TOLERANCE = 1e-4  # A spreadsheet shows its sums rounded.


def refuse_totals(table: pa.Table, label: str) -> None:
    """Refuse a last row in which at least half of the numbers are the sums of their columns.

    Such a row of a spreadsheet would be trained on, as the largest of outliers.
    """
    columns = _ending_in_a_number(table, label)
    totals = []
    others = 0
    for name, cells in columns.items():
        if _ends_in_its_sum(cells):
            totals.append(name)
        else:
            others += 1
        if others > len(columns) / 2:
            return
    if totals:
        raise InputError(f"its last row holds the totals of {listed(totals)}. Remove that row.")


def _ending_in_a_number(table: pa.Table, label: str) -> dict[str, pa.ChunkedArray]:
    """Return the columns of numbers whose last cell is filled. The label may still be text."""
    columns = {}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        is_spelt_label = name == label and cell_types.is_text(cells)
        if is_spelt_label and cell_types.cells_of(name, cells) == "number":
            cells = pa.chunked_array([Column(name=name, cells="number").encode(cells)])
        if cell_types.is_numeric(cells.type) and cells[-1].is_valid:
            columns[name] = cells
    return columns


def _ends_in_its_sum(cells: pa.ChunkedArray) -> bool:
    last = cells[-1].as_py()
    above = cells[:-1]
    if not last or not np.isclose(last, pc.sum(above).as_py() or 0, rtol=TOLERANCE, atol=0):
        return False
    terms = np.abs(above.drop_null().to_numpy())
    return bool(np.count_nonzero(terms) >= FEWEST_SUMMED and abs(last) > terms.max())
