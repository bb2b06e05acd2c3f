"""Rows that are copies of each other, told apart from rows that are alike by chance."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data import columns
from coord.storage import Matrix

CACHED_CELLS = 30_000
BEYOND_CHANCE = 20  # Times as many pairs of equal rows as independent columns would give.
FEWEST_DISTINCT = 50
LARGEST_SHARE, LARGEST_COUNT = 0.01, 20  # A row that is commoner than both is a blank or a default.
_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(rows: Matrix) -> np.ndarray:
    """A hash of each encoded row, with its label."""
    if rows.is_sparse:
        return _mixed(of_sparse(rows.x) * _ODD + _bits(rows.y))
    width = rows.x.shape[1] + 1
    odd = np.random.default_rng(0).integers(0, 2**64, width, dtype=np.uint64) | np.uint64(1)
    prints, step = np.empty(len(rows.y), dtype=np.uint64), max(1, CACHED_CELLS // width)
    for start in range(0, len(prints), step):
        some = slice(start, start + step)
        cells = np.column_stack([rows.x[some], rows.y[some]]).view(np.uint64)
        cells ^= cells >> np.uint64(32)
        cells *= odd
        cells ^= cells >> np.uint64(29)
        prints[some] = cells @ odd
    return prints


def of_sparse(x: np.ndarray) -> np.ndarray:
    """A hash of each row of a CSR matrix."""
    data, indices, ends = (getattr(x, part) for part in ("data", "indices", "indptr"))
    cells = _mixed(_mixed(_bits(data)) + indices.astype(np.uint64))
    cells[data == 0] = 0
    totals = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells)])
    return np.asarray(np.diff(totals[ends]))


def of_table(table: pa.Table) -> np.ndarray:
    """A hash of each row's cells, which is the same in every piece of a table."""
    return of_columns(map(_cell_bits, table.columns))


def of_columns(each: Iterable[np.ndarray]) -> np.ndarray:
    prints = np.zeros(1, np.uint64)
    for cells in each:
        prints = _mixed(prints * _ODD + (cells if cells.dtype == np.uint64 else _bits(cells)))
    return prints


def _cell_bits(array: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
        return _bits(array.cast(pa.float64(), safe=False).to_numpy())
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    distinct = pc.unique(array)
    meant = columns.cleaned(pa.chunked_array([distinct])).to_pylist()
    hashes = (hashlib.blake2b(str(cell).casefold().encode(), digest_size=8) for cell in meant)
    bits = np.frombuffer(b"".join(one.digest() for one in hashes), np.uint64)
    return np.asarray(bits[np.asarray(pc.index_in(array, distinct))])


def _bits(numbers: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(numbers), np.nan, numbers + 0.0).astype(np.float64).view(np.uint64)


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> np.uint64(32))) * _ODD
    return np.asarray(bits ^ (bits >> np.uint64(29)))


def are_present(prints: np.ndarray, chance: float, targets: np.ndarray) -> bool:
    """Whether equal rows are copies. `chance` is that of two equal rows, in unrelated columns.

    Copies are far commoner than that, and have the same label. Rows that are alike by chance must
    stay in different folds, since new rows will be alike too.
    """
    _, first, same, counts = np.unique(
        prints, return_index=True, return_inverse=True, return_counts=True
    )
    is_repeat = (first[same] != np.arange(len(prints))) & ~_are_common(counts)[same]
    if not is_repeat.any() or len(counts) < FEWEST_DISTINCT:
        return False
    if counts @ (counts - 1) < BEYOND_CHANCE * chance * len(prints) ** 2:
        return False
    differences = targets[is_repeat] - targets[first[same[is_repeat]]]
    between_strangers = 2 * targets.var(axis=0).sum()
    return bool(np.square(differences).sum(axis=1).mean() < between_strangers / 4)


def _are_common(counts: np.ndarray) -> np.ndarray:
    return np.asarray(counts > max(LARGEST_COUNT, LARGEST_SHARE * counts.sum()))


def grouped(prints: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Groups, numbered from 0, that keep each row with its copies and with its own group."""
    _, same, counts = np.unique(prints, return_inverse=True, return_counts=True)
    is_common = _are_common(counts)[same]
    same[is_common] = len(counts) + np.arange(np.count_nonzero(is_common))
    if groups is None:
        return np.unique(same, return_inverse=True)[1]
    # Each row takes the lowest number among its copies, and then among its group, until none moves.
    joined = groups
    while True:
        lowered = _lowest(_lowest(joined, same), groups)
        if np.array_equal(lowered, joined):
            return np.unique(joined, return_inverse=True)[1]
        joined = lowered


def _lowest(numbers: np.ndarray, sets: np.ndarray) -> np.ndarray:
    lowest = np.full(sets.max() + 1, numbers.max())
    np.minimum.at(lowest, sets, numbers)
    return np.asarray(lowest[sets])


def in_train(prints: np.ndarray, train: np.ndarray, has_copies: bool) -> np.ndarray:
    """Which rows of another set are copies of train's, whose fingerprints are sorted.

    None are, if about as many are in train as train's own rows are alike by chance.
    """
    is_shared = train[np.searchsorted(train, prints) % len(train)] == prints
    is_next_equal = train[1:] == train[:-1]
    has_twin = np.append(is_next_equal, False) | np.append(False, is_next_equal)
    natural = 0 if has_copies else has_twin.mean()
    allowed = 1.1 * natural + 3 * np.sqrt(natural * (1 - natural) / len(prints))
    return np.asarray(is_shared & (is_shared.mean() > allowed))
