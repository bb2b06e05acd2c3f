"""The pass that reads a large table's label, as a few values and a small code for each row."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.base import limits
from coord.data import cell_types
from coord.data.large.passes import Answer, Passes
from coord.data.large.pieces import Pieces

MOST_VALUES = limits.CLASSES + 100  # That a piece tells of. More are no classes.


@dataclass(frozen=True)
class LabelProfile:
    values: pa.ChunkedArray  # A chunk for each piece.
    codes: list[np.ndarray]  # For each piece: each row's place in that chunk.

    @property
    def repeats(self) -> np.ndarray:
        """How many rows have each value."""
        pieces = zip(self.codes, self.values.chunks, strict=True)
        counts = [np.bincount(codes, minlength=len(values)) for codes, values in pieces]
        return np.concatenate(counts)

    def by_row(self, by_value: np.ndarray) -> np.ndarray:
        """Turn an array with an item for each value into one with an item for each row."""
        pieces = zip(self._by_piece(by_value), self.codes, strict=True)
        return np.concatenate([items[codes] for items, codes in pieces])

    def first_rows(self, is_kept: np.ndarray) -> np.ndarray:
        """Return each value's first row, counting only the rows whose value is kept."""
        first_rows = []
        rows_before = 0
        for is_kept_here, codes in zip(self._by_piece(is_kept), self.codes, strict=True):
            kept_codes = codes[is_kept_here[codes]]
            places, rows = np.unique(kept_codes, return_index=True)
            first_rows.append(np.zeros(len(is_kept_here), dtype=int))
            first_rows[-1][places] = rows_before + rows
            rows_before += len(kept_codes)
        return np.concatenate(first_rows)

    def _by_piece(self, by_value: np.ndarray) -> list[np.ndarray]:
        ends = np.cumsum([len(chunk) for chunk in self.values.chunks])
        return np.split(by_value, ends[:-1])


def read(passes: Passes, pieces: Pieces, label: str) -> LabelProfile:
    read_piece = partial(_read_piece, pieces, label)
    answers = list(passes.run("labels", "Reading the labels", read_piece, len(pieces)))
    values = pa.chunked_array([answer["values"] for answer in answers])
    return LabelProfile(values, [np.asarray(answer["codes"]) for answer in answers])


def _read_piece(pieces: Pieces, label: str, piece: int) -> Answer:
    """Return each row's label as a place in "values". Of too many values, some stand for all."""
    cells = pa.concat_tables(pieces.batches(piece, [label]))[label]
    if cell_types.is_text(cells):
        cells = cells.cast(pa.string())
    values = pc.unique(cells)
    if len(values) > MOST_VALUES:
        # The first value, which stands for those that are not listed, must not be a gap.
        usual = pc.index(cell_types.cleaned(values).is_valid(), True).as_py()
        listed = [values[usual:][:1], values[:MOST_VALUES], *_unusual(values)]
        values = pc.unique(pa.concat_arrays(listed))
    codes = pc.index_in(cells, values).fill_null(0).cast(pa.int16())
    return {"values": values, "codes": codes}


def _unusual(values: pa.Array) -> list[pa.Array]:
    """Return the values that are missing or no numbers, and the least and greatest of the rest."""
    cleaned = cell_types.cleaned(values)
    unusual = [values.filter(cleaned.is_null())]
    if pa.types.is_string(values.type):
        is_number = cell_types.matches(cleaned, "number")
        unusual.append(values.filter(pc.invert(is_number))[:MOST_VALUES])
        cleaned = pc.if_else(is_number, cleaned, None).cast(pa.float64())
    for end in pc.min_max(cleaned).values():
        place = pc.index(cleaned, end).as_py()
        if place >= 0:
            unusual.append(values[place : place + 1])
    return unusual
