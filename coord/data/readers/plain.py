"""Turn the usual columns of text into numbers batch by batch, all columns in one call.

Their text is then never in memory whole. `spelling` would give the same numbers for them, and
gets every column about which there is any doubt.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.base import limits
from coord.data import cell_types
from coord.data.readers.request import Request
from coord.portable.values import MISSING

# A number like 1.234, whose point may part thousands.
GROUPED = (
    r"^[-+]?[1-9]\d{0,2}"  # One to three digits,
    r"\.\d{3}([eE]|$)"  # and just three after the point.
)
TRIED_CELLS = 50
WITNESSES = 100  # If so many of a column's first cells with a point are like that, it is in doubt.


def numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return text as floats, or None if it needs respelling.

    Arrow's parser is far faster than patterns.
    """
    if not pa.types.is_string(cells.type):
        return None
    # Arrow goes on after a cell that fails, and is slow to word each failure.
    if len(cells) > TRIED_CELLS and numbers(cells[:TRIED_CELLS]) is None:
        return None
    with suppress(pa.ArrowInvalid):  # Most columns have no gaps, and looking for them takes time.
        parsed = cells.cast(pa.float64())
        if not pc.any(pc.is_nan(parsed)).as_py():
            return parsed
    with suppress(pa.ArrowInvalid):
        is_gap = pc.is_in(cells, pa.array(MISSING))
        return pc.if_else(is_gap, None, cells).cast(pa.float64())
    return None


class Converter:
    """Converts the columns of plain numbers in the batches of one table."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._seen: set[str] = set()
        self.has_point: dict[str, bool] = {}  # For each column that has been plain so far.
        self.spoilt: set[str] = set()  # Those that were, until a later batch. Read them again.

    def converted(self, batch: pa.Table) -> pa.Table:
        """Return the batch with floats in the columns that have been plain numbers so far."""
        arrays = dict(zip(batch.column_names, batch.columns, strict=True))
        plain_so_far = [name for name in arrays if name in self.has_point]
        unseen = [name for name in arrays if name not in self._seen]
        self._seen.update(unseen)
        candidates = plain_so_far + [name for name in unseen if self._may_be(name, arrays[name])]
        texts = [name for name in candidates if pa.types.is_string(arrays[name].type)]

        converted = self._convert(texts, arrays)
        for name in plain_so_far:
            if name not in converted:
                del self.has_point[name]
                self.spoilt.add(name)
        return pa.table(arrays | converted) if converted else batch

    def _may_be(self, name: str, cells: pa.ChunkedArray) -> bool:
        """Tell whether the request lets this column be floats."""
        request = self._request
        if not request.typed or name in request.untouched or name in request.codes:
            return False
        if request.kinds is not None:
            return request.kinds.get(name) == "number" and name != request.label
        if name == request.label and pa.types.is_string(cells.type):
            # Classes keep their spelling, so the label must have too many values for classes.
            return bool(pc.count_distinct(cells).as_py() > 2 * limits.CLASSES)
        return True

    def _convert(self, names: list[str], arrays: dict[str, pa.ChunkedArray]) -> dict[str, pa.Array]:
        """Return those of the columns that are plain numbers, as floats.

        They are parsed end to end in one call. If that fails, each half is tried on its own.
        """
        if not names:
            return {}
        cells = pa.chunked_array([chunk for name in names for chunk in arrays[name].chunks])
        parsed = numbers(cells)
        if parsed is None:
            if len(names) == 1:
                return {}
            half = len(names) // 2
            return self._convert(names[:half], arrays) | self._convert(names[half:], arrays)

        parsed = parsed.combine_chunks()
        values = parsed.to_numpy(zero_copy_only=False).reshape(len(names), -1)
        was_plain = np.array([name in self.has_point for name in names])
        is_plain = was_plain | ~np.isnan(values).all(axis=1)  # Gaps alone show nothing.
        if self._request.kinds is None:
            is_plain &= ~_have_codes(cells, values)

        # Only a column's first points can be in doubt.
        had_point = np.array([self.has_point.get(name, False) for name in names])
        is_unsettled = np.broadcast_to(~had_point[:, None], values.shape)
        cell_has_point = _passing(cells, is_unsettled, partial(pc.match_substring, pattern="."))
        gains_point = np.asarray(cell_has_point.any(axis=1))
        if gains_point.any():
            is_plain &= ~(gains_point & _may_part_thousands(cells, cell_has_point))

        rows = values.shape[1]
        converted = {}
        for index in np.flatnonzero(is_plain).tolist():
            self.has_point[names[index]] = bool(had_point[index] or gains_point[index])
            converted[names[index]] = parsed.slice(index * rows, rows)
        return converted


def _have_codes(cells: pa.ChunkedArray, values: np.ndarray) -> np.ndarray:
    """Return which columns have a code such as 007. The cheaper tests come first."""
    is_whole = values == np.floor(values)
    starts_with_zero = _passing(cells, is_whole, partial(pc.starts_with, pattern="0"))
    return np.asarray(_passing(cells, starts_with_zero, cell_types.are_codes).any(axis=1))


def _may_part_thousands(cells: pa.ChunkedArray, has_point: np.ndarray) -> np.ndarray:
    """Return the columns whose first cells with a point are all like 1.234."""
    is_witness = has_point & (has_point.cumsum(axis=1) <= WITNESSES)
    is_grouped = _passing(cells, is_witness, partial(pc.match_substring_regex, pattern=GROUPED))
    return np.asarray((is_grouped == is_witness).all(axis=1))


def _passing(
    cells: pa.ChunkedArray, mask: np.ndarray, test: Callable[[pa.ChunkedArray], pa.ChunkedArray]
) -> np.ndarray:
    """Return which of the masked cells pass the test.

    `cells` has the columns end to end. The mask and the result have a row for each column.
    """
    passes = np.zeros(mask.shape, dtype=bool)
    if mask.any():
        passes[mask] = test(cells.filter(mask.ravel())).fill_null(False).to_numpy()
    return passes
