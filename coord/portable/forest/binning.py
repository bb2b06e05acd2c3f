"""Turn a feature's splits into tests of bytes: a row fails if `byte & mask > limit`, with signs.

A cell's *rank* is the number of the feature's edges below it, and a gap has a rank of its own. Each
byte is looked up by that rank. It serves many thresholds, or a few sets of categories.
"""

from dataclasses import dataclass

import numpy as np

from .trees import Trees, starts

LOWEST, HIGHEST = -128, 127
THRESHOLDS_IN_BYTE = HIGHEST - LOWEST
SETS_IN_BYTE = 7  # The eighth bit is the sign.
ALL_BITS = -1


@dataclass(frozen=True)
class Tests:
    tables: np.ndarray  # By byte and rank.
    # For each split.
    byte: np.ndarray
    mask: np.ndarray
    limit: np.ndarray


def of_feature(trees: Trees, splits: np.ndarray) -> tuple[np.ndarray, Tests]:
    """Return the edges and the tests for those splits, which are all that a feature has."""
    missing_passes, thresholds = trees.missing_passes[splits], trees.thresholds[splits]
    if not np.isnan(thresholds[0]):
        edges, places = np.unique(thresholds, return_inverse=True)
        return edges, _of_thresholds(len(edges), places, missing_passes)
    counts, first = trees.category_counts[splits], trees.first_categories[splits]
    own_places = np.repeat(first - starts(counts), counts) + np.arange(counts.sum())
    codes = trees.categories[own_places].astype(np.float64)
    edges = np.union1d(codes - 1, codes)  # Codes are whole, so each then has a rank to itself.
    return edges, _of_sets(len(edges), np.searchsorted(edges, codes), counts, missing_passes)


def _of_thresholds(edges: int, places: np.ndarray, missing_passes: np.ndarray) -> Tests:
    """Give each run of edges a byte, or two where its splits send gaps to different sides."""
    runs, places_in_run = np.divmod(places, THRESHOLDS_IN_BYTE)
    kinds, byte = np.unique(2 * runs + missing_passes, return_inverse=True)
    run_of_byte, byte_passes_missing = np.divmod(kinds, 2)
    ranks_in_run = np.arange(edges + 2) - THRESHOLDS_IN_BYTE * run_of_byte[:, None]
    tables = np.clip(LOWEST + ranks_in_run, LOWEST, HIGHEST).astype(np.int8)
    tables[:, -1] = np.where(byte_passes_missing, LOWEST, HIGHEST)
    return Tests(tables, byte, np.full(len(places), ALL_BITS), LOWEST + places_in_run)


def _of_sets(
    edges: int, ranks: np.ndarray, counts: np.ndarray, missing_passes: np.ndarray
) -> Tests:
    """Give each different set a bit, which is on for the ranks that fail it."""
    numbers: dict[tuple[bytes, bool], int] = {}
    runs = zip(starts(counts).tolist(), counts.tolist(), missing_passes.tolist(), strict=True)
    keys = [(ranks[start : start + count].tobytes(), passes) for start, count, passes in runs]
    sets = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    byte, bit = np.divmod(sets, SETS_IN_BYTE)
    mask = (1 << bit).astype(np.int8)
    passing = np.zeros((byte.max() + 1, edges + 2), np.int8)
    np.bitwise_or.at(passing, (np.repeat(byte, counts), ranks), np.repeat(mask, counts))
    np.bitwise_or.at(passing, (byte[missing_passes], -1), mask[missing_passes])
    return Tests(~passing, byte, mask, np.zeros(len(sets)))
