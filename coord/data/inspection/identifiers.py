"""Columns that name a row, or the customer or patient that several rows are about."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from coord.data import free_text
from coord.data.inspection import measures, names
from coord.data.inspection.measures import Clustering
from coord.data.inspection.sample import Sample, Series

FEWEST_ROWS = 20
FEWEST_ADDRESSES = 12
MATTERS, MATTERS_UNNAMED = 0.03, 0.2  # The share of the label's variance between the groups.
DENSE = 3  # Numbers that count something span at most this many times their count.
EVEN, MOST_ROWS = 2.5, 100  # A typical row's group, over the mean group; and in rows.
HARDLY_REPEATS = 0.02  # Other rows with a row's value, on average.
MOST_TRIED = 12  # Of the columns that only their values nominate.
MOST_ATTRIBUTES = 100
_ADDRESS = r"^[^@\s]+@[^@\s]+\.\w+$"
_SERIAL = r"^(\pL{1,8}[-_ #]?\d{4,}|[0-9a-fA-F-]{16,})$"


@dataclass(frozen=True)
class Sizes:
    """A column with fewer values, or with larger groups, is a category."""

    fewest_values: int
    largest_share: float  # Of the table, in a typical row's group.


OF_INDIVIDUALS, OF_NAMED, OF_UNNAMED = Sizes(6, 0.2), Sizes(12, 0.1), Sizes(30, 0.035)


@dataclass(frozen=True)
class Entity:
    """A column whose values repeat, and each stand for one subject of several rows."""

    series: Series
    clustering: Clustering
    is_feature: bool = False  # It is a measurement, which only happens to tell subjects apart.

    @property
    def name(self) -> str:
        return self.series.name

    @property
    def matters(self) -> bool:
        return self.clustering.reaches(MATTERS)


def is_key(sample: Sample, series: Series) -> bool:
    """Whether it tells rows or people apart, and says nothing else of them."""
    if len(series.known) < FEWEST_ROWS:
        return False
    if series.cells == "text":
        return _is_text_key(sample, series)
    if not series.is_whole or sample.companions(series) > HARDLY_REPEATS:
        return False
    if names.is_of_a_key(series.name):
        return True
    counts_rows = np.ptp(series.known) < DENSE * sample.table_rows
    return bool(counts_rows) and not names.is_of_a_time(series.name)


def _is_text_key(sample: Sample, series: Series) -> bool:
    if len(series.sizes) >= FEWEST_ADDRESSES and series.mostly_matches(_ADDRESS):
        return True
    repeated = 1 - np.count_nonzero(series.sizes == 1) / len(series.known)
    most = 0.5 if names.is_of_a_key(series.name) else 0.2
    if repeated * sample.table_rows / len(sample) > most and repeated > HARDLY_REPEATS:
        return False
    return not _is_free_text(series)


def _is_free_text(series: Series) -> bool:
    if series.texts is None or names.is_of_an_identifier(series.name):
        return False
    return free_text.is_free(pa.chunked_array([series.texts.take(series.known.astype(int))]))


def entities(sample: Sample, candidates: list[Series], dropped: Collection[str]) -> list[Entity]:
    """The likeliest to be the table's subjects comes first."""
    found, unnamed = [], []
    for series in candidates:
        if series.cells not in ("text", "number") or names.is_of_a_kind(series.name):
            continue
        if names.is_of_an_identifier(series.name) or series.mostly_matches(_ADDRESS):
            is_code = series.cells == "text" or series.is_whole
            sizes = OF_INDIVIDUALS if names.is_of_an_individual(series.name) else OF_NAMED
            if is_code and _has_small_groups(sample, series, sizes):
                found.append(Entity(series, measures.clustering(series.levels, sample.targets)))
        elif _has_small_groups(sample, series, OF_UNNAMED):
            unnamed.append(series)
    found += _among_unnamed(sample, unnamed, dropped)

    def rank(entity: Entity) -> tuple[bool, bool, bool, float]:
        is_individual = names.is_of_an_individual(entity.name)
        return entity.matters, is_individual, not entity.is_feature, entity.clustering.share

    return sorted(found, key=rank, reverse=True)


def _has_small_groups(sample: Sample, series: Series, sizes: Sizes) -> bool:
    is_small = HARDLY_REPEATS < sample.companions(series) <= sizes.largest_share * sample.table_rows
    return is_small and len(series.sizes) >= sizes.fewest_values


def _among_unnamed(
    sample: Sample, candidates: list[Series], dropped: Collection[str]
) -> list[Entity]:
    clustered = []
    for series in candidates:
        if sample.companions(series) < 0.5 or names.is_of_a_time(series.name):
            continue
        clustering = measures.clustering(series.levels, sample.targets)
        if clustering.reaches(MATTERS_UNNAMED) and not _is_smooth(sample, series):
            is_feature = series.cells == "number" and not _counts_subjects(sample, series)
            clustered.append(Entity(series, clustering, is_feature))
    clustered.sort(key=lambda entity: (entity.is_feature, -entity.clustering.share))
    return [one for one in clustered[:MOST_TRIED] if _acts_as_one(sample, one, dropped)]


def _counts_subjects(sample: Sample, series: Series) -> bool:
    subjects = max(len(series.sizes), sample.table_rows / (1 + sample.companions(series)))
    return series.is_whole and bool(np.ptp(series.known) < DENSE * subjects)


def _is_smooth(sample: Sample, series: Series) -> bool:
    """Whether neighbouring values have like labels, as those of a measurement do."""
    if series.cells == "text":
        return False
    is_known = series.levels >= 0
    means = measures.group_means(series.levels[is_known], sample.targets[is_known])
    means -= means.mean(axis=0)
    return bool((means[1:] * means[:-1]).sum() > 0.25 * np.square(means).sum())


def _acts_as_one(sample: Sample, entity: Entity, dropped: Collection[str]) -> bool:
    """Whether there is a sign that its values are subjects, and no categories."""
    series = entity.series
    if _is_free_text(series):
        return False
    if not entity.is_feature:
        is_declared = series.name in dropped or series.mostly_matches(_SERIAL)
        if is_declared or _is_in_runs(series) or fixes_the_label(sample, entity):
            return True
    # A kind of product has attributes too, but some kinds are far commoner than others.
    typical_size = series.sizes @ series.sizes / series.sizes.sum()
    is_even = typical_size < EVEN * series.sizes.mean() and sample.companions(series) < MOST_ROWS
    return bool(is_even) and _count_attributes(sample, series) >= 2


def fixes_the_label(sample: Sample, entity: Entity) -> bool:
    return entity.clustering.reaches(0.9 if sample.has_classes else 0.995)


def _is_in_runs(series: Series) -> bool:
    runs = 1 + np.count_nonzero(np.diff(series.known))
    return bool(runs <= 1.1 * len(series.sizes))


def _count_attributes(sample: Sample, series: Series) -> int:
    """How many columns vary in the table, and not between two rows that share this one's value."""
    order = np.argsort(series.levels, kind="stable")
    levels = series.levels[order]
    is_pair = (levels[1:] == levels[:-1]) & (levels[1:] >= 0)
    first, second = order[:-1][is_pair], order[1:][is_pair]
    count = 0
    for other in list(sample.series.values())[:MOST_ATTRIBUTES]:
        varies = np.bincount(other.levels + 1).max() < 0.8 * len(sample)
        is_fixed = np.mean(other.levels[first] == other.levels[second]) > 0.98
        if other is not series and varies and is_fixed:
            count += 1
    return count


def is_alias(series: Series, entity: Entity) -> bool:
    """Whether it is a second name for the same subjects."""
    if series.cells != "text" or len(series.sizes) < 0.9 * len(entity.series.sizes):
        return False
    pairs = np.unique(entity.series.levels * (len(series.sizes) + 1) + series.levels + 1)
    return len(pairs) <= 1.02 * (len(entity.series.sizes) + 1) and not _is_free_text(series)
