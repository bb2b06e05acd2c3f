"""Rows that are copies of each other, told apart from rows that are alike by chance."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types
from coord.storage import Matrix

CACHED_CELLS = 30_000  # A block of so many fits the processor's cache.
SAMPLE_ROWS = 20_000
BEYOND_CHANCE = 20  # Times as many pairs of equal rows as independent columns would give.
FEWEST_DISTINCT = 50
MOST_LABEL_DISTANCE = 0.25  # Between copies, as a share of that between any two rows.
# A row that is commoner than both of these is a blank or a default.
LARGEST_SHARE = 0.01
LARGEST_COUNT = 20
# Another set may match train so much more often than train's rows match each other.
NATURAL_FACTOR = 1.1
NATURAL_ERRORS = 3
_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(rows: Matrix) -> np.ndarray:
    """Return a hash of each encoded row, with its label."""
    if rows.is_sparse:
        return _mixed(of_sparse(rows.x) * _ODD + _bits(rows.y))
    width = rows.x.shape[1] + 1
    factors = np.random.default_rng(0).integers(0, 2**64, width, dtype=np.uint64) | np.uint64(1)
    prints = np.empty(len(rows.y), dtype=np.uint64)
    step = max(1, CACHED_CELLS // width)
    for start in range(0, len(prints), step):
        block = slice(start, start + step)
        cells = np.column_stack([rows.x[block], rows.y[block]])
        bits = cells.astype(np.float64, copy=False).view(np.uint64)
        bits ^= bits >> np.uint64(32)
        bits *= factors
        bits ^= bits >> np.uint64(29)
        prints[block] = bits @ factors
    return prints


def of_sparse(x: Any) -> np.ndarray:
    """Return a hash of each row of a CSR matrix."""
    cells = _mixed(_mixed(_bits(x.data)) + x.indices.astype(np.uint64))
    cells[x.data == 0] = 0
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells)])
    return np.asarray(np.diff(totals[x.indptr]))


def of_table(table: pa.Table) -> np.ndarray:
    """Return a hash of each row's cells, which is the same in every piece of a table."""
    return of_columns(map(_cell_bits, table.columns))


def of_columns(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Return a hash of each row, from columns of numbers or of hashes."""
    prints = np.zeros(1, np.uint64)
    for column in columns:
        bits = column if column.dtype == np.uint64 else _bits(column)
        prints = _mixed(prints * _ODD + bits)
    return prints


def chance_of_equal_rows(x: Any) -> float:
    """Return how likely two rows of features are to be equal, if the columns are unrelated.

    For a CSR matrix it is an upper bound, from the shares of cells that are filled.
    """
    if not isinstance(x, np.ndarray):
        filled = np.unique(x.indices[x.data != 0], return_counts=True)[1] / x.shape[0]
        return float(np.prod(filled**2 + (1 - filled) ** 2))
    chance = 1.0
    for cells in x[:: max(1, len(x) // SAMPLE_ROWS)].T:
        shares = np.unique(cells, return_counts=True)[1] / len(cells)
        chance *= float(shares @ shares)
    return chance


def are_among(rows: Matrix) -> bool:
    """Say whether the encoded rows that have equal features are copies."""
    prints = fingerprints(replace(rows, y=np.zeros(len(rows.y))))
    return are_present(prints, chance_of_equal_rows(rows.x), rows.y[:, None])


def are_present(prints: np.ndarray, chance: float, targets: np.ndarray) -> bool:
    """Say whether equal rows are copies. `chance` is that of two equal rows in unrelated columns.

    Copies are far commoner than that, and have the same label. Rows that are alike by chance must
    stay in different folds, since new rows will be alike too.
    """
    _, first_rows, distinct, counts = np.unique(
        prints, return_index=True, return_inverse=True, return_counts=True
    )
    originals = first_rows[distinct]
    is_repeat = (originals != np.arange(len(prints))) & ~_are_common(counts)[distinct]
    if not is_repeat.any() or len(counts) < FEWEST_DISTINCT:
        return False
    equal_pairs = counts @ (counts - 1)
    if equal_pairs < BEYOND_CHANCE * chance * len(prints) ** 2:
        return False
    differences = targets[is_repeat] - targets[originals[is_repeat]]
    between_repeats = np.square(differences).sum(axis=1).mean()
    between_strangers = 2 * targets.var(axis=0).sum()
    return bool(between_repeats < MOST_LABEL_DISTANCE * between_strangers)


def grouped(prints: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Return groups, numbered from 0, that keep each row with its copies and its own group."""
    _, distinct, counts = np.unique(prints, return_inverse=True, return_counts=True)
    is_common = _are_common(counts)[distinct]
    distinct[is_common] = len(counts) + np.arange(np.count_nonzero(is_common))
    if groups is None:
        return np.unique(distinct, return_inverse=True)[1]
    # Each row takes the lowest number among its copies, and then among its group, until none moves.
    joined = groups
    while True:
        lowered = _lowest(_lowest(joined, distinct), groups)
        if np.array_equal(lowered, joined):
            return np.unique(joined, return_inverse=True)[1]
        joined = lowered


def in_train(prints: np.ndarray, train: np.ndarray, has_copies: bool) -> np.ndarray:
    """Mark the rows of another set that are copies of train's, whose fingerprints are sorted.

    None are, if about as many are in train as train's own rows are alike by chance.
    """
    is_shared = train[np.searchsorted(train, prints) % len(train)] == prints
    equals_next = train[1:] == train[:-1]
    has_twin = np.append(equals_next, False) | np.append(False, equals_next)
    natural = 0 if has_copies else has_twin.mean()
    error = np.sqrt(natural * (1 - natural) / len(prints))
    if is_shared.mean() > NATURAL_FACTOR * natural + NATURAL_ERRORS * error:
        return np.asarray(is_shared)
    return np.zeros(len(prints), dtype=bool)


def _are_common(counts: np.ndarray) -> np.ndarray:
    return np.asarray(counts > max(LARGEST_COUNT, LARGEST_SHARE * counts.sum()))


def _lowest(numbers: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Return, for each row, the lowest number in its set."""
    lowest = np.full(sets.max() + 1, numbers.max())
    np.minimum.at(lowest, sets, numbers)
    return np.asarray(lowest[sets])


def _cell_bits(array: pa.ChunkedArray) -> np.ndarray:
    if cell_types.is_numeric(array.type):
        return _bits(array.cast(pa.float64(), safe=False).to_numpy())
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    values = pc.unique(array)
    hashes = [
        hashlib.blake2b(str(value).casefold().encode(), digest_size=8).digest()
        for value in cell_types.cleaned(pa.chunked_array([values])).to_pylist()
    ]
    bits = np.frombuffer(b"".join(hashes), np.uint64)
    return np.asarray(bits[np.asarray(pc.index_in(array, values))])


def _bits(numbers: np.ndarray) -> np.ndarray:
    """Return the bits of each number, with one kind of NaN and one kind of 0."""
    return np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype(np.float64).view(np.uint64)


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> np.uint64(32))) * _ODD
    return np.asarray(bits ^ (bits >> np.uint64(29)))
