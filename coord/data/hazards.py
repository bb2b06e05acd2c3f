"""Signs that a table would give a confident score for a wrong model."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data.columns import Column, cells_of, is_text
from coord.data.roles import Roles
from coord.errors import InputError, listed, quoted
from coord.schema import Note, warning
from coord.storage import Matrix

FEWEST_ROWS = 50
SAMPLE_ROWS = 10_000
SAMPLE_CELLS = 2_000_000
CACHED_CELLS = 30_000
SUSPECTS = 100  # Only so many columns are tried as predictors of the label.
BINS = 64
ALMOST_ALONE = 0.05  # The share of the label's error that is left, given one column.
NATURAL_OVERLAP = 0.01  # Of the rows of a split. Tables of few columns repeat rows by chance.
FEWEST_SUMMED = 10
SERIAL_DAYS = 32_874, 51_136  # 1990 and 2040, as a spreadsheet counts.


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


def about_spellings(columns: list[Column]) -> Iterator[Note]:
    """Case may matter, as in a code, so the categories stay apart."""
    for column in columns:
        seen: dict[str, object] = {}
        for category in column.categories or ():
            plain = unicodedata.normalize("NFKC", str(category)).casefold().rstrip(".")
            if len(plain) > 1 and seen.setdefault(plain, category) != category:
                yield warning(
                    f"column {quoted(column.name)} has both {quoted(seen[plain])} and "
                    f"{quoted(category)}, which count as two values. If they are one, spell "
                    "them alike."
                )
                break


def about_columns(
    features: list[Column], train: Matrix, has_classes: bool, rows: int | None = None
) -> Iterator[Note]:
    """`train` may be a sample, in order, of so many `rows`."""
    if len(train.y) < FEWEST_ROWS:
        return
    size = min(len(train.y), SAMPLE_ROWS, max(500, SAMPLE_CELLS // len(features)))
    sample = train.take(np.random.default_rng(0).choice(len(train.y), size, replace=False))
    is_suspect = np.zeros(len(features), dtype=bool)
    is_suspect[np.argsort(_roughness(sample, has_classes), kind="stable")[:SUSPECTS]] = True
    is_whole, lowest = (sample.x % 1 == 0).all(axis=0), np.fmin.reduce(sample.x)
    for index, column in enumerate(features):
        if column.part or column.aspect:
            continue
        name, values = quoted(column.name), sample.x[:, index]
        is_counted = column.categories is not None or is_whole[index]
        if is_counted and _is_id(column, values, train.x[:, index], rows or len(train.y)):
            yield warning(
                f"column {name} looks like an ID: nearly every row has its own value. "
                "Add it to data.drop."
            )
        if lowest[index] > SERIAL_DAYS[0] and _is_serial_date(column, values):
            yield warning(
                f"column {name} is read as numbers, and may hold a spreadsheet's dates. If so, "
                "format it as dates there, and the model also gets the weekday and the month."
            )
        if is_suspect[index] and _error_left(column, values, sample.y, has_classes) < ALMOST_ALONE:
            yield warning(
                f"column {name} predicts the label almost alone. If it is not known "
                "when you predict, it is a leak: add it to data.drop."
            )


def _roughness(sample: Matrix, has_classes: bool) -> np.ndarray:
    """For each column, how much the label changes between rows that are neighbours in it."""
    steps = np.diff(sample.y[np.argsort(sample.x, axis=0)], axis=0)
    return np.asarray((steps != 0 if has_classes else np.abs(steps)).mean(axis=0))


def _is_serial_date(column: Column, sample: np.ndarray) -> bool:
    days = np.unique(sample[~np.isnan(sample)])
    if (
        column.kind != "number"
        or len(days) < 10
        or not SERIAL_DAYS[0] < days[0] < days[-1] < SERIAL_DAYS[1]
    ):
        return False
    is_named = re.search(r"(?i)date|time|day", column.name)
    return bool(is_named or (not (days % 1).any() and (days % 10).any()))  # Pay is rounder.


def _is_id(column: Column, sample: np.ndarray, whole: np.ndarray, rows: int) -> bool:
    if column.categories is not None:
        known = int(np.count_nonzero(~np.isnan(whole))) * rows / len(whole)
        return known >= FEWEST_ROWS and len(column.categories) > 0.9 * known
    if column.cells != "number" or len(np.unique(sample)) < 0.99 * len(sample):
        return False
    # Prices differ too, but they neither count the rows nor rise with them.
    is_named = re.search(r"(?i:(^|[\W_])(id|key|no|number|index))$|[a-z]I[dD]$|^$", column.name)
    is_dense = np.ptp(whole) < 3 * rows
    return bool(is_named or is_dense or (np.diff(whole) > 0).all())


def _error_left(column: Column, values: np.ndarray, y: np.ndarray, has_classes: bool) -> float:
    """A table of the column's bins is learnt on half of the rows, and scored on the others."""
    half, levels = len(y) // 2, np.unique(values, return_inverse=True)[1]
    bins = min(BINS, max(8, half // 4))
    if column.categories is None and levels.max() >= bins:
        edges = np.quantile(levels[:half], np.linspace(0, 1, bins + 1)[1:-1])
        if has_classes:  # One threshold may part two classes exactly.
            tops = np.full(int(y.max()) + 1, 0)
            np.maximum.at(tops, y[:half].astype(np.intp), levels[:half])
            edges = np.union1d(edges, tops)
        ranks, levels = levels, np.searchsorted(edges, levels)
        if not has_classes and np.ptp(y) and not np.isnan(values).any():
            order = np.unique(y, return_inverse=True)[1]
            return min(1 - np.corrcoef(ranks, order)[0, 1] ** 2, _spread_left(levels, y)) * 2
    if not has_classes:
        return _spread_left(levels, y) * 2  # Strong honest features are common here.
    classes = y.astype(np.intp)
    counts = np.zeros((levels.max() + 1, classes.max() + 1), dtype=np.float32)
    np.add.at(counts, (levels[:half], classes[:half]), 1)
    prior = counts.sum(axis=0)
    guessed = (counts + prior / (2 * half)).argmax(axis=1)[levels[half:]]
    blind = np.count_nonzero(classes[half:] != prior.argmax())
    return np.count_nonzero(classes[half:] != guessed) / blind if blind >= 5 else 1


def _spread_left(levels: np.ndarray, y: np.ndarray) -> float:
    half, size = len(y) // 2, levels.max() + 1
    counts, sums = (np.bincount(levels[:half], w, size) for w in (None, y[:half]))
    means = np.where(counts > 0, sums / np.maximum(counts, 1), y[:half].mean())
    spread = y[half:].var()
    return float(np.square(y[half:] - means[levels[half:]]).mean() / spread) if spread else 1


def about_given(
    key: str, roles: Roles, table: pa.Table, train: pa.Table, has_own_groups: bool
) -> Iterator[Note]:
    """A set that is given should keep apart what a split would."""
    present = table.column_names
    if roles.group in present and not has_own_groups:
        theirs, ours = (pc.unique(roles.keys(one)) for one in (table, train))
        if shared := pc.sum(pc.is_in(theirs, ours)).as_py():
            yield warning(f"{shared:,} group(s) of {key} are also in train.")
    if roles.time in present:
        theirs, ours = roles.times(table), roles.times(train)
        if theirs is not None and ours is not None and (early := (theirs < ours.max()).sum()):
            yield warning(f"{early:,} rows of {key} are earlier than train's last.")


def about_overlap(train: Matrix, others: dict[str, Matrix], is_split: bool) -> Iterator[Note]:
    """`others` are named as the warning should name them."""
    if others:
        theirs = {name: (fingerprints(rows), len(rows.y)) for name, rows in others.items()}
        yield from about_shared(fingerprints(train), theirs, is_split)


def about_shared(
    train: np.ndarray, others: dict[str, tuple[np.ndarray, int]], is_split: bool
) -> Iterator[Note]:
    """By fingerprints, which may be those of one range. Each other set comes with its rows."""
    if not len(known := np.sort(train)):
        return
    repeats = np.count_nonzero(np.diff(known) == 0) / len(known)
    # A few are no sign of a leak where train repeats its own rows about as often.
    natural = NATURAL_OVERLAP if is_split else min(NATURAL_OVERLAP, 5 * repeats)
    for name, (prints, rows) in others.items():
        shared = np.count_nonzero(known[np.searchsorted(known, prints) % len(known)] == prints)
        if shared > natural * len(prints):
            count = f"{'about ' * (len(prints) < rows)}{shared * rows // len(prints):,}"
            yield warning(
                f"{count} of the {rows:,} rows of {name} are also in train. "
                "Unless rows repeat by chance, that flatters the score: remove the copies, or "
                "keep them together with data.group."
            )


def about_repeats(train: Matrix) -> Iterator[Note]:
    """For folds. Rows that repeat within one, as those of one date do, flatter nothing."""
    assert train.fold is not None
    _, first, same = np.unique(fingerprints(train), return_index=True, return_inverse=True)
    is_shared = np.bincount(same, train.fold != train.fold[first][same]) > 0
    repeats = np.count_nonzero(is_shared[same]) - np.count_nonzero(is_shared)
    if repeats > NATURAL_OVERLAP * len(train.y):
        yield warning(
            f"{repeats:,} rows of train repeat another, so folds share them. Unless that is by "
            "chance, it flatters the score: remove the copies, or set data.group."
        )


def fingerprints(rows: Matrix) -> np.ndarray:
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
