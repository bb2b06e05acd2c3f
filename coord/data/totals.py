"""Refuse a table that ends in a row of totals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data.columns import Column, cells_of, is_text
from coord.errors import InputError, listed

FEWEST_SUMMED = 10


def refuse_totals(table: pa.Table, label: str) -> None:
    """A spreadsheet's last row of sums would be trained on, as the largest of outliers."""
    if (
        label in table.column_names
        and is_text(table[label])
        and cells_of(label, table[label]) == "number"
    ):
        numbers = Column(name=label, cells="number").encode(table[label])
        table = table.set_column(table.column_names.index(label), label, pa.array(numbers))
    kinds = pa.types.is_integer, pa.types.is_floating
    numeric = [one.name for one in table.schema if any(is_kind(one.type) for is_kind in kinds)]
    sums, others, ended = [], 0, sum(table[name][-1].is_valid for name in numeric)
    for name in numeric:
        if _ends_in_its_sum(table[name]):
            sums.append(name)
        elif 2 * (others := others + table[name][-1].is_valid) > ended:
            return
    if sums:
        raise InputError(f"its last row holds the totals of {listed(sums)}. Remove that row.")


def _ends_in_its_sum(cells: pa.ChunkedArray) -> bool:
    last, rest = cells[-1].as_py(), cells[:-1]
    if not last or not np.isclose(last, pc.sum(rest).as_py() or 0, rtol=1e-4, atol=0):
        return False
    terms = np.abs(rest.drop_null().to_numpy())
    return bool(np.count_nonzero(terms) >= FEWEST_SUMMED and abs(last) > terms.max())
