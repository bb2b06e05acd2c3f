"""Which rows validate: by class, by group or by time, once or in folds."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from coord.base import limits
from coord.errors import InputError

VALID_SHARE = 0.2
BLEND_FOLDS = 8, 5, 3
TIME_FOLDS, TIME_SHARE = (3, 2), 0.45  # Of a blend. One period alone may favour a member by luck.
STRETCHES = 60  # Of time, in a table. Rows of one are not taken to be independent.
FOLD_ROWS = 10
PIECE_ROWS = 500_000


@dataclass(frozen=True)
class Rows:
    classes: np.ndarray  # All 0 if the task has none.
    groups: np.ndarray | None  # Numbered from 0. A group's rows stay together.
    times: np.ndarray | None
    share: float | None = None  # To hold out: in all folds together, if there are times.


def held_out(rows: Rows, seed: int) -> np.ndarray:
    """A mask of about a fifth of the rows, unless they have a share of their own."""
    share = rows.share or VALID_SHARE
    if rows.times is not None:
        return _blocks(rows, [1 - share]) > 0
    if rows.groups is None:
        return stratified(rows.classes, seed, share)
    sizes, is_valid = np.bincount(rows.groups), np.zeros(rows.groups.max() + 1, dtype=bool)
    for members in _strata(rows, seed):
        shares = np.cumsum(sizes[members]) / sizes[members].sum()
        count = 1 + int(np.abs(shares - share).argmin())
        is_valid[members[: min(count, len(members) - 1)]] = True
    for lost in np.setdiff1d(rows.classes, rows.classes[~is_valid[rows.groups]]):
        is_valid[rows.groups[rows.classes == lost][0]] = False
    return np.asarray(is_valid[rows.groups])


def folds(rows: Rows, count: int, seed: int) -> np.ndarray:
    """The fold that holds out each row, or -1 for a row that always trains."""
    if rows.times is not None:
        edges = [step / (count + 1) for step in range(1, count + 1)]
        if share := rows.share:
            edges = [1 - share + share * step / count for step in range(count)]
        found = _blocks(rows, edges) - 1
    else:
        groups = np.arange(len(rows.classes)) if rows.groups is None else rows.groups
        sizes = np.bincount(groups)
        of_group, dealt = np.full(len(sizes), -1), 0
        for members in _strata(Rows(rows.classes, groups, None), seed):
            if len(members) > 1:  # Or some fold would never learn its class.
                by_size = members[np.argsort(-sizes[members], kind="stable")]
                of_group[by_size] = (dealt + np.arange(len(members))) % count
                dealt += len(members)
        found = of_group[groups]
    if len(np.unique(found[found >= 0])) < count:
        unit = "times" if rows.times is not None else "rows" if rows.groups is None else "groups"
        raise InputError(f"train has too few {unit} for {count} folds. Ask for fewer.")
    return found


def given(codes: np.ndarray) -> np.ndarray:
    """The user's own folds. A row with none always trains."""
    found = np.nan_to_num(codes, nan=-1)
    if not 1 + (found.min() >= 0) <= found.max() + 1 <= limits.FOLDS:
        raise InputError(
            f"it names {found.max() + 1:,.0f} fold(s). Give it 2 to {limits.FOLDS} values, or one "
            "for the rows to validate on and none for the others."
        )
    return np.asarray(found)


def clusters(rows: Rows) -> np.ndarray | None:
    """A number for each row, which it shares with those of its group or its stretch of time."""
    if rows.times is not None:
        found = _blocks(rows, [step / STRETCHES for step in range(1, STRETCHES)])
    elif rows.groups is not None:
        found = rows.groups
    else:
        return None
    return found.astype(np.int32)


def long_groups(rows: Rows) -> np.ndarray:
    """The groups that upset a split by time, the worst first. None if they move few rows.

    A group goes by its last row, so one that spans the table takes its early rows to the end.
    """
    if rows.times is None or rows.groups is None:
        return np.empty(0, dtype=int)
    last = np.full(rows.groups.max() + 1, -np.inf)
    np.maximum.at(last, rows.groups, rows.times)
    edge = np.quantile(rows.times, 1 - VALID_SHARE)
    early = np.bincount(rows.groups, (rows.times < edge) & (last[rows.groups] >= edge))
    if early.sum() <= VALID_SHARE * len(rows.times):
        return np.empty(0, dtype=int)
    return np.argsort(-early, kind="stable")[: np.count_nonzero(early)]


def for_blend(rows: Rows, weights: np.ndarray | None, seed: int) -> np.ndarray | None:
    """As many folds as can each be scored. None if rows are too few or classes too rare."""
    counts = np.ones(len(rows.classes), dtype=bool) if weights is None else weights > 0
    fewest = min(2, len(np.unique(rows.classes)))

    def is_scored(is_held: np.ndarray) -> bool:
        is_trained = ~is_held if rows.times is None else found < 0
        held, known = (np.unique(rows.classes[mask & counts]) for mask in (is_held, is_trained))
        is_large = (is_held & counts).sum() >= FOLD_ROWS
        return is_large and len(held) >= fewest and bool(np.isin(held, known).all())

    if rows.times is not None:
        rows = replace(rows, share=TIME_SHARE)
    for count in BLEND_FOLDS if rows.times is None else TIME_FOLDS:
        with suppress(InputError):
            found = folds(rows, count, seed)
            if all(is_scored(found == fold) for fold in range(count)):
                return found
    return None


def _strata(rows: Rows, seed: int) -> list[np.ndarray]:
    """The groups, shuffled, and set apart by the rarest class in each."""
    assert rows.groups is not None
    classes = rows.classes.astype(np.intp)
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))[classes]
    rarest = np.full(rows.groups.max() + 1, rarity.max())
    np.minimum.at(rarest, rows.groups, rarity)
    shuffled = np.random.default_rng(seed).permutation(len(rarest))
    order = shuffled[np.argsort(rarest[shuffled], kind="stable")]
    return np.split(order, np.flatnonzero(np.diff(rarest[order])) + 1)


def _blocks(rows: Rows, shares: list[float]) -> np.ndarray:
    """Each row's period. Rows of one time share one, and a group goes by its last row."""
    times = rows.times
    assert times is not None
    if rows.groups is not None:
        last = np.full(rows.groups.max() + 1, -np.inf)
        np.maximum.at(last, rows.groups, times)
        times = last[rows.groups]
    values, counts = np.unique(times, return_counts=True)
    if len(values) < 2:
        raise InputError("all rows have one time, so none is later. Remove data.time.")
    reached = np.cumsum(counts)[:-1] / len(times)
    edges = np.unique([values[np.abs(reached - share).argmin()] for share in shares])
    return np.searchsorted(edges, times, "left")


def stratified(strata: np.ndarray, seed: int, share: float = VALID_SHARE) -> np.ndarray:
    """A mask of the validation rows: that share of each stratum, leaving train at least one.

    scikit-learn's splitter refuses a class of one row, and takes over a second to import.
    """
    shuffled = np.arange(len(strata), dtype=np.min_scalar_type(len(strata)))
    np.random.default_rng(seed).shuffle(shuffled)
    kinds, sizes = np.unique(strata, return_counts=True)
    wanted = np.minimum(sizes - 1, np.maximum(1, np.round(sizes * share))).astype(np.int64)
    is_valid = np.zeros(len(strata), dtype=bool)
    # The first of each stratum, a piece at a time: a long table has room for few bytes a row.
    for start in range(0, len(strata), PIECE_ROWS):
        rows = shuffled[start : start + PIECE_ROWS]
        order = np.argsort(own := np.searchsorted(kinds, strata[rows]), kind="stable")
        own, counts = own[order], np.bincount(own, minlength=len(kinds))
        places = np.arange(len(rows)) - (np.cumsum(counts) - counts)[own]
        is_valid[rows[order[places < wanted[own]]]] = True
        if not (wanted := np.maximum(0, wanted - counts)).any():
            break
    return is_valid
