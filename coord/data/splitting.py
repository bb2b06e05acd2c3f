"""Which rows validate: by class, by group or by time, once or in folds."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from coord.base import limits
from coord.errors import InputError

VALID_SHARE = 0.2
CHOSEN_FOLDS = 8, 5, 3  # The counts that coord tries, if it chooses folds.
CHOSEN_TIME_FOLDS = 3, 2  # Likewise by time. One period alone may favour a member by luck.
TIME_SHARE = 0.45  # Of the rows, that those periods hold out together.
STRETCHES = 60  # Of time, in a table. Rows of one are not taken to be independent.
FEWEST_FOLD_ROWS = 10
PIECE_ROWS = 500_000


@dataclass(frozen=True)
class Rows:
    classes: np.ndarray  # All 0 if the task has none.
    groups: np.ndarray | None  # Numbered from 0. A group's rows stay together.
    times: np.ndarray | None
    share: float | None = None  # To hold out: in all folds together, if there are times.


def held_out(rows: Rows, seed: int) -> np.ndarray:
    """Return a mask of about a fifth of the rows, unless they have a share of their own."""
    share = rows.share or VALID_SHARE
    if rows.times is not None:
        return _periods(rows.times, rows.groups, [1 - share]) > 0
    if rows.groups is None:
        return stratified(rows.classes, seed, share)
    sizes = np.bincount(rows.groups)
    is_held_group = np.zeros(len(sizes), dtype=bool)
    for stratum in _strata(rows.classes, rows.groups, seed):
        shares = np.cumsum(sizes[stratum]) / sizes[stratum].sum()
        count = 1 + int(np.abs(shares - share).argmin())
        is_held_group[stratum[: min(count, len(stratum) - 1)]] = True
    trained_classes = rows.classes[~is_held_group[rows.groups]]
    for lost_class in np.setdiff1d(rows.classes, trained_classes):
        is_held_group[rows.groups[rows.classes == lost_class][0]] = False
    return np.asarray(is_held_group[rows.groups])


def stratified(strata: np.ndarray, seed: int, share: float = VALID_SHARE) -> np.ndarray:
    """Return a mask of that share of each stratum's rows, which leaves train at least one.

    scikit-learn's splitter refuses a class of one row, and takes over a second to import.
    """
    shuffled = np.arange(len(strata), dtype=np.min_scalar_type(len(strata)))
    np.random.default_rng(seed).shuffle(shuffled)
    values, sizes = np.unique(strata, return_counts=True)
    wanted = np.minimum(sizes - 1, np.maximum(1, np.round(sizes * share))).astype(np.int64)
    is_valid = np.zeros(len(strata), dtype=bool)
    # The first of each stratum, a piece at a time: a long table has room for few bytes a row.
    for start in range(0, len(strata), PIECE_ROWS):
        rows = shuffled[start : start + PIECE_ROWS]
        stratum = np.searchsorted(values, strata[rows])
        counts = np.bincount(stratum, minlength=len(values))
        order = np.argsort(stratum, kind="stable")
        stratum = stratum[order]
        rank_in_stratum = np.arange(len(rows)) - (np.cumsum(counts) - counts)[stratum]
        is_valid[rows[order[rank_in_stratum < wanted[stratum]]]] = True
        wanted = np.maximum(0, wanted - counts)
        if not wanted.any():
            break
    return is_valid


def folds(rows: Rows, count: int, seed: int) -> np.ndarray:
    """Return the fold that holds out each row, or -1 for a row that always trains."""
    if rows.times is not None:
        unit = "times"
        if rows.share:
            edges = [1 - rows.share + rows.share * step / count for step in range(count)]
        else:
            edges = [step / (count + 1) for step in range(1, count + 1)]
        fold = _periods(rows.times, rows.groups, edges) - 1
    elif rows.groups is not None:
        unit = "groups"
        fold = _dealt(rows.classes, rows.groups, count, seed)
    else:
        unit = "rows"
        fold = _dealt(rows.classes, np.arange(len(rows.classes)), count, seed)
    if len(np.unique(fold[fold >= 0])) < count:
        raise InputError(f"train has too few {unit} for {count} folds. Ask for fewer.")
    return fold


def most_folds(rows: Rows, weights: np.ndarray | None, seed: int) -> np.ndarray | None:
    """Return as many folds as can each be scored, or None if rows or classes are too rare."""
    is_counted = np.ones(len(rows.classes), dtype=bool) if weights is None else weights > 0
    counts: tuple[int, ...] = CHOSEN_FOLDS
    if rows.times is not None:
        rows = replace(rows, share=TIME_SHARE)
        counts = CHOSEN_TIME_FOLDS
    for count in counts:
        with suppress(InputError):
            fold = folds(rows, count, seed)
            if all(_can_be_scored(rows, is_counted, fold, number) for number in range(count)):
                return fold
    return None


def given(codes: np.ndarray) -> np.ndarray:
    """Return the user's own folds. A row with none always trains."""
    fold = np.nan_to_num(codes, nan=-1)
    count = fold.max() + 1
    fewest = 2 if fold.min() >= 0 else 1
    if not fewest <= count <= limits.FOLDS:
        raise InputError(
            f"it names {count:,.0f} fold(s). Give it 2 to {limits.FOLDS} values, or one "
            "for the rows to validate on and none for the others."
        )
    return np.asarray(fold)


def clusters(rows: Rows) -> np.ndarray | None:
    """Return a number for each row, which it shares with its group or its stretch of time."""
    if rows.times is not None:
        edges = [step / STRETCHES for step in range(1, STRETCHES)]
        return _periods(rows.times, rows.groups, edges).astype(np.int32)
    if rows.groups is not None:
        return rows.groups.astype(np.int32)
    return None


def long_groups(rows: Rows) -> np.ndarray:
    """Return the groups that upset a split by time, the worst first. None do if they move few rows.

    A group goes by its last row, so one that spans the table takes its early rows to the end.
    """
    if rows.times is None or rows.groups is None:
        return np.empty(0, dtype=int)
    edge = np.quantile(rows.times, 1 - VALID_SHARE)
    is_moved = (rows.times < edge) & (_last_of_group(rows.times, rows.groups) >= edge)
    moved = np.bincount(rows.groups, is_moved)
    if moved.sum() <= VALID_SHARE * len(rows.times):
        return np.empty(0, dtype=int)
    return np.argsort(-moved, kind="stable")[: np.count_nonzero(moved)]


def _can_be_scored(rows: Rows, is_counted: np.ndarray, fold: np.ndarray, number: int) -> bool:
    """Say whether a fold has enough rows and classes, and only classes that it trains on."""
    is_held = fold == number
    is_trained = ~is_held if rows.times is None else fold < 0
    if (is_held & is_counted).sum() < FEWEST_FOLD_ROWS:
        return False
    held_classes = np.unique(rows.classes[is_held & is_counted])
    trained_classes = np.unique(rows.classes[is_trained & is_counted])
    has_too_few = len(held_classes) < 2 and np.ptp(rows.classes) > 0
    return not has_too_few and bool(np.isin(held_classes, trained_classes).all())


def _dealt(classes: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Deal the groups to the folds in turn, stratum by stratum and the largest first."""
    sizes = np.bincount(groups)
    fold_of_group = np.full(len(sizes), -1)
    dealt = 0
    for stratum in _strata(classes, groups, seed):
        if len(stratum) > 1:  # Or some fold would never learn its class.
            by_size = stratum[np.argsort(-sizes[stratum], kind="stable")]
            fold_of_group[by_size] = (dealt + np.arange(len(stratum))) % count
            dealt += len(stratum)
    return np.asarray(fold_of_group[groups])


def _strata(classes: np.ndarray, groups: np.ndarray, seed: int) -> list[np.ndarray]:
    """Return the groups, shuffled, and set apart by the rarest class in each."""
    classes = classes.astype(np.intp)
    rank_of_class = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    rank = rank_of_class[classes]
    rarest = np.full(groups.max() + 1, rank.max())
    np.minimum.at(rarest, groups, rank)
    shuffled = np.random.default_rng(seed).permutation(len(rarest))
    order = shuffled[np.argsort(rarest[shuffled], kind="stable")]
    return np.split(order, np.flatnonzero(np.diff(rarest[order])) + 1)


def _periods(times: np.ndarray, groups: np.ndarray | None, shares: list[float]) -> np.ndarray:
    """Return each row's period. A period ends once about such a share of the rows has passed.

    Rows of one time share a period, and a group goes by its last row.
    """
    if groups is not None:
        times = _last_of_group(times, groups)
    values, counts = np.unique(times, return_counts=True)
    if len(values) < 2:
        raise InputError("all rows have one time, so none is later. Remove data.time.")
    passed = np.cumsum(counts)[:-1] / len(times)
    edges = np.unique([values[np.abs(passed - share).argmin()] for share in shares])
    return np.searchsorted(edges, times, "left")


def _last_of_group(times: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return, for each row, the last time of its group."""
    last = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(last, groups, times)
    return np.asarray(last[groups])
