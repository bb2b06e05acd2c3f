"""Columns that name a row, or the customer or patient that several rows are about.

A row's companions are the other rows of the table that have its value in a column.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from coord.data import free_text
from coord.data.inspection import measures, names
from coord.data.inspection.measures import Clustering
from coord.data.inspection.sample import Sample, Series

# Keys.
FEWEST_ROWS = 20
FEWEST_ADDRESSES = 12
HARDLY_REPEATS = 0.02  # Companions, on average.
MOST_REPEATED_IF_NAMED = 0.5  # The share of a text key's rows that have a companion.
MOST_REPEATED = 0.2
DENSE = 3  # Numbers that count something span at most this many times their count.

# Shares of the label's variance that lie between subjects.
MATTERS = 0.03
MATTERS_IF_UNNAMED = 0.2
FIXES_CLASSES = 0.9
FIXES_NUMBERS = 0.995

# Subjects that only their values nominate.
FEWEST_COMPANIONS = 0.5
MOST_COMPANIONS = 100
MOST_TRIED = 12
SMOOTH = 0.25  # The correlation between the labels of neighbouring values.
EVEN = 2.5  # The size of a typical row's group, over that of the mean group.
MOST_RUNS_PER_VALUE = 1.1
FEWEST_ATTRIBUTES = 2
MOST_ATTRIBUTES_TRIED = 100
NEARLY_CONSTANT = 0.8  # The share of rows with a column's commonest value.
NEARLY_ALWAYS = 0.98

# An alias has about as many values as there are subjects, and about one for each.
FEWEST_ALIAS_VALUES = 0.9
MOST_ALIAS_PAIRS = 1.02

_EMAIL_ADDRESS = r"^[^@\s]+@[^@\s]+\.\w+$"
_SERIAL = (
    r"^(\pL{1,8}[-_ #]?\d{4,}"  # Such as CUST-0042.
    r"|[0-9a-fA-F-]{16,})$"  # A hash or a UUID.
)


@dataclass(frozen=True)
class GroupLimits:
    """A column with fewer values, or with larger groups, is a category."""

    fewest_values: int
    largest_share: float  # Of the table, in a typical row's group.


OF_INDIVIDUALS = GroupLimits(fewest_values=6, largest_share=0.2)
OF_NAMED = GroupLimits(fewest_values=12, largest_share=0.1)
OF_UNNAMED = GroupLimits(fewest_values=30, largest_share=0.035)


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
    """Tell whether a column tells rows or people apart, and says nothing else of them."""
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
    if series.distinct >= FEWEST_ADDRESSES and series.mostly_matches(_EMAIL_ADDRESS):
        return True
    repeated_in_sample = 1 - np.count_nonzero(series.sizes == 1) / len(series.known)
    repeated_in_table = repeated_in_sample * sample.table_rows / len(sample)
    allowed = MOST_REPEATED_IF_NAMED if names.is_of_a_key(series.name) else MOST_REPEATED
    if repeated_in_table > allowed and repeated_in_sample > HARDLY_REPEATS:
        return False
    return not _is_free_text(series)


def _is_free_text(series: Series) -> bool:
    if series.texts is None or names.is_of_an_identifier(series.name):
        return False
    cells = series.texts.take(series.known.astype(int))
    return free_text.is_free(pa.chunked_array([cells]))


def entities(sample: Sample, candidates: list[Series], dropped: Collection[str]) -> list[Entity]:
    """Return the columns that may name the table's subjects, the likeliest first."""
    named = []
    unnamed = []
    for series in candidates:
        if series.cells not in ("text", "number") or names.is_of_a_kind(series.name):
            continue
        if names.is_of_an_identifier(series.name) or series.mostly_matches(_EMAIL_ADDRESS):
            is_code = series.cells == "text" or series.is_whole
            limits = OF_INDIVIDUALS if names.is_of_an_individual(series.name) else OF_NAMED
            if is_code and _has_small_groups(sample, series, limits):
                named.append(Entity(series, measures.clustering(series.levels, sample.targets)))
        elif _has_small_groups(sample, series, OF_UNNAMED):
            unnamed.append(series)
    return sorted(named + _among_unnamed(sample, unnamed, dropped), key=_likelihood, reverse=True)


def _likelihood(entity: Entity) -> tuple[bool, bool, bool, float]:
    is_individual = names.is_of_an_individual(entity.name)
    return entity.matters, is_individual, not entity.is_feature, entity.clustering.share


def _has_small_groups(sample: Sample, series: Series, limits: GroupLimits) -> bool:
    most_companions = limits.largest_share * sample.table_rows
    are_small = HARDLY_REPEATS < sample.companions(series) <= most_companions
    return are_small and series.distinct >= limits.fewest_values


def _among_unnamed(
    sample: Sample, candidates: list[Series], dropped: Collection[str]
) -> list[Entity]:
    """Return the subjects among columns whose names do not suggest any. They need more proof."""
    clustered = []
    for series in candidates:
        if sample.companions(series) < FEWEST_COMPANIONS or names.is_of_a_time(series.name):
            continue
        clustering = measures.clustering(series.levels, sample.targets)
        if clustering.reaches(MATTERS_IF_UNNAMED) and not _is_smooth(sample, series):
            is_feature = series.cells == "number" and not _counts_subjects(sample, series)
            clustered.append(Entity(series, clustering, is_feature))
    clustered.sort(key=lambda entity: (entity.is_feature, -entity.clustering.share))
    likeliest = clustered[:MOST_TRIED]
    return [entity for entity in likeliest if _acts_as_subjects(sample, entity, dropped)]


def _counts_subjects(sample: Sample, series: Series) -> bool:
    """Tell whether the numbers lie as close together as the serial numbers of subjects would."""
    rows_per_subject = 1 + sample.companions(series)
    subjects = max(series.distinct, sample.table_rows / rows_per_subject)
    return series.is_whole and bool(np.ptp(series.known) < DENSE * subjects)


def _is_smooth(sample: Sample, series: Series) -> bool:
    """Tell whether neighbouring values have like labels, as those of a measurement do."""
    if series.cells == "text":
        return False
    is_known = series.levels >= 0
    means = measures.group_means(series.levels[is_known], sample.targets[is_known])
    means -= means.mean(axis=0)
    agreement = (means[1:] * means[:-1]).sum()
    return bool(agreement > SMOOTH * np.square(means).sum())


def _acts_as_subjects(sample: Sample, entity: Entity, dropped: Collection[str]) -> bool:
    """Tell whether there is a sign that its values are subjects, and no categories."""
    series = entity.series
    if _is_free_text(series):
        return False
    if not entity.is_feature:
        is_declared = series.name in dropped or series.mostly_matches(_SERIAL)
        if is_declared or _is_in_runs(series) or fixes_the_label(sample, entity):
            return True
    # A kind of product has attributes too, but some kinds are far commoner than others.
    typical_size = series.sizes @ series.sizes / series.sizes.sum()
    if typical_size >= EVEN * series.sizes.mean() or sample.companions(series) >= MOST_COMPANIONS:
        return False
    return _count_attributes(sample, series) >= FEWEST_ATTRIBUTES


def fixes_the_label(sample: Sample, entity: Entity) -> bool:
    """Tell whether a subject's rows nearly all have the same label."""
    return entity.clustering.reaches(FIXES_CLASSES if sample.has_classes else FIXES_NUMBERS)


def _is_in_runs(series: Series) -> bool:
    """Tell whether the rows with one value follow each other."""
    runs = 1 + np.count_nonzero(np.diff(series.known))
    return bool(runs <= MOST_RUNS_PER_VALUE * series.distinct)


def _count_attributes(sample: Sample, subjects: Series) -> int:
    """Count the columns that vary in the table, and not between two rows of one subject."""
    order = np.argsort(subjects.levels, kind="stable")
    levels = subjects.levels[order]
    is_pair = (levels[1:] == levels[:-1]) & (levels[1:] >= 0)
    rows = order[:-1][is_pair]
    partners = order[1:][is_pair]
    count = 0
    for series in list(sample.series.values())[:MOST_ATTRIBUTES_TRIED]:
        varies = np.bincount(series.levels + 1).max() < NEARLY_CONSTANT * len(sample)
        is_fixed = np.mean(series.levels[rows] == series.levels[partners]) > NEARLY_ALWAYS
        if series is not subjects and varies and is_fixed:
            count += 1
    return count


def is_alias(series: Series, entity: Entity) -> bool:
    """Tell whether a column is a second name for the entity's subjects."""
    subjects = entity.series
    if series.cells != "text" or series.distinct < FEWEST_ALIAS_VALUES * subjects.distinct:
        return False
    # On each side, a missing cell counts as one more value.
    pairs = np.unique(subjects.levels * (series.distinct + 1) + series.levels + 1)
    return len(pairs) <= MOST_ALIAS_PAIRS * (subjects.distinct + 1) and not _is_free_text(series)
