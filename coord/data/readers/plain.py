"""Turn the usual columns of text into numbers batch by batch, all columns in one call.

Their text is then never in memory whole. `spelling` would give the same numbers for them, and
gets every column about which there is any doubt.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.base import limits
from coord.data import columns
from coord.data.readers.request import Request

GROUPED = r"^[-+]?[1-9]\d{0,2}\.\d{3}([eE]|$)"  # Its point may part thousands.
WITNESSES = 100  # If so many of a column's first cells with a point are like that, it is in doubt.


def numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """If it needs no respelling. Arrow's parser is far faster than patterns."""
    if pa.types.is_string(cells.type):
        with suppress(pa.ArrowInvalid):
            if not pc.any(pc.is_nan(found := cells.cast(pa.float64()))).as_py():
                return found
        with suppress(pa.ArrowInvalid):
            is_gap = pc.is_in(cells, pa.array(columns.MISSING))
            return pc.if_else(is_gap, None, cells).cast(pa.float64())
    return None


class Converter:
    def __init__(self, request: Request) -> None:
        self._request, self._seen = request, set[str]()
        self.has_point: dict[str, bool] = {}  # For each column that has been plain so far.
        self.spoilt: set[str] = set()  # Those that were, until a later batch. Read them again.

    def converted(self, batch: pa.Table) -> pa.Table:
        arrays = dict(zip(batch.column_names, batch.columns, strict=True))
        new = [name for name in arrays if name not in self._seen and self._may(name, arrays[name])]
        old = [name for name in arrays if name in self.has_point]
        self._seen.update(arrays)
        texts = [name for name in (*old, *new) if pa.types.is_string(arrays[name].type)]
        found = dict(self._plain(texts, arrays)) if texts else {}
        for name in set(old) - found.keys():
            del self.has_point[name]
            self.spoilt.add(name)
        return pa.table(arrays | found) if found else batch

    def _may(self, name: str, cells: pa.ChunkedArray) -> bool:
        request = self._request
        if not request.typed or name in request.untouched or name in request.codes:
            return False
        if request.kinds is not None:
            return request.kinds.get(name) == "number" and name != request.label
        # Classes keep their spelling.
        is_label = name == request.label and pa.types.is_string(cells.type)
        return not is_label or pc.count_distinct(cells).as_py() > 2 * limits.CLASSES

    def _plain(
        self, names: list[str], arrays: dict[str, pa.ChunkedArray]
    ) -> Iterator[tuple[str, pa.Array]]:
        cells = pa.chunked_array([one for name in names for one in arrays[name].chunks])
        if (parsed := numbers(cells)) is None:
            for half in names[: len(names) // 2], names[len(names) // 2 :]:
                yield from self._plain(half, arrays) if len(names) > 1 else ()
            return
        parsed = parsed.combine_chunks()
        values = parsed.to_numpy(zero_copy_only=False).reshape(len(names), -1)
        is_plain = np.array([name in self.has_point for name in names]) | ~np.isnan(values).all(1)
        if self._request.kinds is None:
            padded = _among(cells, values == np.floor(values), partial(pc.starts_with, pattern="0"))
            is_plain &= ~_among(cells, padded, columns.are_codes).any(1)
        had_point = np.array([self.has_point.get(name, False) for name in names])
        is_open = np.broadcast_to(~had_point[:, None], values.shape)
        pointed = _among(cells, is_open, partial(pc.match_substring, pattern="."))
        if (has_point := np.asarray(pointed.any(1))).any():
            first = pointed & (pointed.cumsum(1) <= WITNESSES)
            grouped = _among(cells, first, partial(pc.match_substring_regex, pattern=GROUPED))
            is_plain &= ~has_point | (first != grouped).any(1)
        rows = values.shape[1]
        for place in np.flatnonzero(is_plain).tolist():
            self.has_point[names[place]] = bool(had_point[place] or has_point[place])
            yield names[place], parsed.slice(place * rows, rows)


def _among(
    cells: pa.ChunkedArray, mask: np.ndarray, test: Callable[[pa.ChunkedArray], pa.ChunkedArray]
) -> np.ndarray:
    """Which of the masked cells pass the test. The mask has a row for each column."""
    found = np.zeros(mask.shape, dtype=bool)
    if mask.any():
        found[mask] = test(cells.filter(mask.ravel())).fill_null(False).to_numpy()
    return found
