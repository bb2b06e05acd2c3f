"""Which columns say when a row came about, and whether later rows are harder than random ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coord.data import times
from coord.data.inspection import measures, names
from coord.data.inspection.sample import Sample, Series
from coord.data.splitting import VALID_SHARE

FEWEST_ROWS, FEWEST_TIMES = 60, 5
MOST_GAPS = 0.05
MOST_TRIED = 4
MOST_PROBED = 200  # Columns.
DRIFT = 0.02  # The share of the error that knowing a row's neighbours in time would remove.
HARDER = 1.15  # The later rows' squared error, over that of random earlier ones.
MOST_STEPS_BACK = 0.15  # From row to row, in a table that is in order of time, or is for each shop.
# From 1990 to 2060, in seconds and in milliseconds since 1970.
EPOCHS = (6.3e8, 2.9e9), (6.3e11, 2.9e12)
MONTHS = 190_000, 210_000  # Written like 202403.
_PARTS = {"year": (0, 2100), "month": (1, 12), "day": (1, 31)}


@dataclass(frozen=True)
class Clock:
    columns: list[str]
    times: np.ndarray  # NaN where a row has none.
    are_days: bool = False

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each row's place in time. Rows of one time are shuffled, and those with none go first."""
        shuffled = np.random.default_rng(0).permutation(len(self.times))
        order = np.lexsort((shuffled, np.nan_to_num(self.times, nan=-np.inf)))
        return np.argsort(order)

    @cached_property
    def is_late(self) -> np.ndarray:
        """The rows that a split by it would hold out."""
        return np.asarray(self.times > np.nanquantile(self.times, 1 - VALID_SHARE, method="lower"))

    @property
    def is_in_order(self) -> bool:
        steps = np.diff(self.times)
        return bool(np.sum(steps < 0) <= MOST_STEPS_BACK * np.sum(np.abs(steps) > 0))


def of(sample: Sample, columns: list[str]) -> Clock | None:
    """Return None unless each of those columns holds times."""
    parts = [one.as_times for one in sample.among(columns) if one.as_times is not None]
    if len(parts) < len(columns):
        return None
    are_days = len(parts) == 1 and sample.series[columns[0]].cells != "number"
    return Clock(columns, times.joined(parts), are_days)


def candidates(sample: Sample, allowed: list[Series]) -> list[Clock]:
    """The likeliest first: one that the table is in order of, and the finest."""
    events = [one for one in allowed if names.is_of_an_event(one.name)]
    dated = [[one.name] for one in events if _is_a_date(one)]
    found = [of(sample, columns) for columns in (*dated, *_calendars(events))]
    for series in events:
        if series.cells == "number" and names.is_of_a_time(series.name):
            # A number that is called `year` may as well be a car's, unless the rows follow it.
            clock = Clock([series.name], series.values)
            found += [clock] if clock.is_in_order else []
    usable = [clock for clock in found if clock and _can_split(sample, clock)]
    usable.sort(key=lambda one: (not one.is_in_order, -len(np.unique(one.times))))
    return usable[:MOST_TRIED]


def _is_a_date(series: Series) -> bool:
    if series.cells == "text":
        return series.as_times is not None and not _are_months(series)
    if series.cells != "number" or not len(series.known) or not names.is_of_a_time(series.name):
        return series.cells == "date"
    known = series.known
    are_months = series.is_whole and np.isin(known % 100, range(1, 13)).all()
    ranges = [*EPOCHS, MONTHS] if are_months else EPOCHS
    return any(low < known.min() and known.max() < high for low, high in ranges)


def _are_months(series: Series) -> bool:
    values = series.as_times
    return series.cells == "text" and values is not None and bool(np.nanmax(values) <= 12)


def _calendars(allowed: list[Series]) -> Iterator[list[str]]:
    """Columns such as `order_year`, `order_month` and `order_day`, which make a date together."""
    by_stem: dict[tuple[str, ...], dict[str, str]] = {}
    for series in allowed:
        own = names.words(series.name)
        part = next((part for part in reversed(_PARTS) if part in own), None)
        if not part or not len(series.known) or "week" in own:
            continue
        low, high = _PARTS[part]
        fits = series.is_whole and low <= series.known.min() and series.known.max() <= high
        if fits or (part == "month" and _are_months(series)):
            stem = tuple(word for word in own if word not in (*_PARTS, "of"))
            by_stem.setdefault(stem, {}).setdefault(part, series.name)
    for parts in by_stem.values():
        if "month" in parts and len(parts) > 1:
            yield [parts[part] for part in _PARTS if part in parts]


def _can_split(sample: Sample, clock: Clock) -> bool:
    is_gap = np.isnan(clock.times)
    if len(sample) < FEWEST_ROWS or is_gap.mean() > MOST_GAPS:
        return False
    if len(np.unique(clock.times[~is_gap])) < FEWEST_TIMES or clock.is_late.mean() < 0.05:
        return False
    return all(np.ptp(sample.y[rows]) for rows in (clock.is_late, ~clock.is_late))


def later_is_harder(sample: Sample, clock: Clock, features: list[Series]) -> bool:
    """A model that knows the calendar, and not the date, is fitted on most of the earlier rows.

    Later rows are harder if its errors grow there. They also are if its errors run in streaks:
    a random split lets a model learn a streak from a row's neighbours, and the future does not.
    """
    others = [one for one in features[:MOST_PROBED] if not _follows(one, clock)]
    bins = [measures.binned(one) for one in others] + _cycles(sample, clock)
    is_train = ~clock.is_late & (np.random.default_rng(0).random(len(sample)) < 0.75)
    left = measures.residuals(bins, sample.targets, is_train)
    for rows_in_a_streak in 5, max(10, len(sample) // 40):
        if measures.clustering(clock.ranks // rows_in_a_streak, left).reaches(DRIFT):
            return True
    losses = np.square(left).sum(axis=1)
    later, earlier = losses[clock.is_late], losses[~clock.is_late & ~is_train]
    error = np.sqrt(later.var() / len(later) + earlier.var() / len(earlier))
    excess = later.mean() - earlier.mean()
    return bool(later.mean() > HARDER * earlier.mean() and excess > measures.SURE * error)


def _follows(series: Series, clock: Clock) -> bool:
    """Whether it is the clock, or rises or falls with it."""
    if series.name in clock.columns:
        return True
    if series.cells == "text" or len(series.sizes) < 2:
        return False
    return bool(abs(np.corrcoef(series.levels, clock.ranks)[0, 1]) > 0.8)


def _cycles(sample: Sample, clock: Clock) -> list[np.ndarray]:
    """The parts of the calendar that have come round often enough to be learnt."""
    if not clock.are_days:
        year, *finer = sample.among(clock.columns)
        has_years = "year" in names.words(year.name) and len(year.sizes) > 2
        return [finer[0].levels + 1] if has_years and finer else []
    days = np.nan_to_num(clock.times, nan=np.nanmin(clock.times))
    dates = days.astype(np.int64).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    by_period = {
        1: (days % 1 * 24).astype(np.int64),
        7: dates.astype(np.int64) % 7,
        31: (dates - months).astype(np.int64),
        365: months.astype(np.int64) % 12,
    }
    return [bins for period, bins in by_period.items() if np.ptp(days) > 2 * period]
