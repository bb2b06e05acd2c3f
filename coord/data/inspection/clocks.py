"""Which columns say when a row came about, and whether later rows are harder than random ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coord.data import times
from coord.data.inspection import measures, names
from coord.data.inspection.sample import Sample, Series
from coord.data.readers import counts
from coord.data.splitting import VALID_SHARE

# What a split by time needs.
FEWEST_ROWS = 60
FEWEST_TIMES = 5
MOST_GAPS = 0.05  # The share of rows without a time.
FEWEST_LATE = 0.05  # The share of rows that it would hold out.

MOST_CLOCKS = 4
MOST_STEPS_BACK = 0.15  # From row to row, in a table that is in order of time, or is for each shop.
LAST_UNIX_TIME = 2.9e9  # In 2061.

# The probe of whether later rows are harder.
MOST_FEATURES = 200
TRAIN_SHARE = 0.75  # Of the earlier rows.
FOLLOWS_CLOCK = 0.8  # A feature with this correlation to the time would give the date away.
SHORT_STREAK = 5  # Rows.
LONG_STREAKS = 40  # In the whole sample.
DRIFT = 0.02  # The share of the error that knowing a row's neighbours in time would remove.
HARDER = 1.15  # The later rows' squared error, over that of random earlier ones.

_RANGE_OF_PART = {"year": (0, 2100), "month": (1, 12), "day": (1, 31)}


@dataclass(frozen=True)
class Clock:
    """The time of each row, by one column or by several that make a date together."""

    columns: list[str]
    times: np.ndarray  # NaN where a row has none.
    are_days: bool = False

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each row's place in time. Rows of one time are shuffled, and those with none go first."""
        tie_breaker = np.random.default_rng(0).permutation(len(self.times))
        order = np.lexsort((tie_breaker, np.nan_to_num(self.times, nan=-np.inf)))
        return np.argsort(order)

    @cached_property
    def is_late(self) -> np.ndarray:
        """The rows that a split by this clock would hold out."""
        last_early = np.nanquantile(self.times, 1 - VALID_SHARE, method="lower")
        return np.asarray(self.times > last_early)

    @property
    def is_in_order(self) -> bool:
        steps = np.diff(self.times)
        return bool(np.sum(steps < 0) <= MOST_STEPS_BACK * np.sum(np.abs(steps) > 0))

    @property
    def filled_times(self) -> np.ndarray:
        """The times, with the earliest for a row that has none."""
        return np.asarray(np.nan_to_num(self.times, nan=np.nanmin(self.times)))


def of(sample: Sample, columns: list[str]) -> Clock | None:
    """Return the clock that those columns make, or None unless each of them holds times."""
    parts = [series.as_times for series in sample.among(columns) if series.as_times is not None]
    if len(parts) < len(columns):
        return None
    are_days = len(parts) == 1 and sample.series[columns[0]].cells != "number"
    return Clock(columns, times.joined(parts), are_days)


def candidates(sample: Sample, allowed: list[Series]) -> list[Clock]:
    """Return the clocks that could split the table, the likeliest first.

    That is one that the table is in order of, and then the finest.
    """
    events = [series for series in allowed if names.is_of_an_event(series.name)]
    clocks = [of(sample, [series.name]) for series in events if _is_a_date(series)]
    clocks += [of(sample, columns) for columns in _calendars(events)]
    for series in events:
        if series.cells == "number" and names.is_of_a_time(series.name):
            # A number that is called `year` may as well be a car's, unless the rows follow it.
            clock = Clock([series.name], series.values)
            if clock.is_in_order:
                clocks.append(clock)
    usable = [clock for clock in clocks if clock and _can_split(sample, clock)]
    usable.sort(key=lambda clock: (not clock.is_in_order, -len(np.unique(clock.times))))
    return usable[:MOST_CLOCKS]


def _is_a_date(series: Series) -> bool:
    if series.cells == "text":
        return series.as_times is not None and not _are_month_names(series)
    if series.cells == "number" and len(series.known) and names.is_of_a_time(series.name):
        # The reader has left these as numbers, as it does a column in data.keep.
        unit = counts.unix_count(series.known.min(), series.known.max(), LAST_UNIX_TIME)
        return unit in ("seconds", "milliseconds") or _are_numbered_months(series)
    return series.cells == "date"


def _are_numbered_months(series: Series) -> bool:
    """Tell whether the numbers are like 202403."""
    if not series.is_whole:
        return False
    year, month = np.divmod(series.known, 100)
    return bool(np.all((year >= 1900) & (year < 2100) & (month >= 1) & (month <= 12)))


def _are_month_names(series: Series) -> bool:
    if series.cells != "text" or series.as_times is None:
        return False
    return bool(np.nanmax(series.as_times) <= 12)


def _calendars(allowed: list[Series]) -> Iterator[list[str]]:
    """Yield the sets of columns that make a date, such as `order_year` and `order_month`."""
    by_stem: dict[tuple[str, ...], dict[str, str]] = {}
    for series in allowed:
        part = _part_of_date(series)
        if part:
            words = names.words(series.name)
            stem = tuple(word for word in words if word not in (*_RANGE_OF_PART, "of"))
            by_stem.setdefault(stem, {}).setdefault(part, series.name)
    for column_of_part in by_stem.values():
        if "month" in column_of_part and len(column_of_part) > 1:
            yield [column_of_part[part] for part in _RANGE_OF_PART if part in column_of_part]


def _part_of_date(series: Series) -> str | None:
    """Return "year", "month" or "day", if the column is named so and its values fit."""
    words = names.words(series.name)
    named_parts = [part for part in _RANGE_OF_PART if part in words]
    if not named_parts or "week" in words or not len(series.known):
        return None
    part = named_parts[-1]  # The finest, as in `day_of_month`.
    low, high = _RANGE_OF_PART[part]
    if series.is_whole and low <= series.known.min() and series.known.max() <= high:
        return part
    if part == "month" and _are_month_names(series):
        return part
    return None


def _can_split(sample: Sample, clock: Clock) -> bool:
    is_gap = np.isnan(clock.times)
    if len(sample) < FEWEST_ROWS or is_gap.mean() > MOST_GAPS:
        return False
    if len(np.unique(clock.times[~is_gap])) < FEWEST_TIMES or clock.is_late.mean() < FEWEST_LATE:
        return False
    # The label must vary on both sides.
    return bool(np.ptp(sample.y[clock.is_late]) and np.ptp(sample.y[~clock.is_late]))


def later_is_harder(sample: Sample, clock: Clock, features: list[Series]) -> bool:
    """Tell whether a random split would give a better score than the future will.

    A model that knows the calendar, and not the date, is fitted on most of the earlier rows.
    Later rows are harder if its errors grow there. They also are if its errors run in streaks:
    a random split lets a model learn a streak from a row's neighbours, and the future does not.
    """
    timeless = [series for series in features[:MOST_FEATURES] if not _follows(series, clock)]
    inputs = [measures.binned(series) for series in timeless] + _cycles(sample, clock)
    is_drawn = np.random.default_rng(0).random(len(sample)) < TRAIN_SHARE
    residuals = measures.residuals(inputs, sample.targets, is_train=~clock.is_late & is_drawn)

    long_streak = max(2 * SHORT_STREAK, len(sample) // LONG_STREAKS)
    for streak in SHORT_STREAK, long_streak:
        if measures.clustering(clock.ranks // streak, residuals).reaches(DRIFT):
            return True

    losses = np.square(residuals).sum(axis=1)
    later = losses[clock.is_late]
    earlier = losses[~clock.is_late & ~is_drawn]
    standard_error = np.sqrt(later.var() / len(later) + earlier.var() / len(earlier))
    is_sure = later.mean() - earlier.mean() > measures.SURE * standard_error
    return bool(is_sure and later.mean() > HARDER * earlier.mean())


def _follows(series: Series, clock: Clock) -> bool:
    """Tell whether a column is the clock, or rises or falls with it."""
    if series.name in clock.columns:
        return True
    if series.cells == "text" or series.distinct < 2:
        return False
    correlation = np.corrcoef(series.levels, clock.ranks)[0, 1]
    return bool(abs(correlation) > FOLLOWS_CLOCK)


def _cycles(sample: Sample, clock: Clock) -> list[np.ndarray]:
    """Return, as bins, the parts of the calendar that have come round more than twice."""
    if not clock.are_days:
        coarsest, *finer = sample.among(clock.columns)
        if finer and "year" in names.words(coarsest.name) and coarsest.distinct > 2:
            return [finer[0].levels + 1]
        return []
    days = clock.filled_times
    dates = days.astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    hour = (days % 1 * 24).astype(np.int64)
    weekday = dates.astype(np.int64) % 7
    day_of_month = (dates - months).astype(np.int64)
    month = months.astype(np.int64) % 12
    by_period = {1: hour, 7: weekday, 31: day_of_month, 365: month}
    return [bins for period, bins in by_period.items() if np.ptp(days) > 2 * period]
