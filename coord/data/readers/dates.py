"""Dates and times of day as people write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.portable.instants import DAY

ORDERS = ("day-first", "month-first", "year-first")
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MICROSECONDS = 10**6  # In a second.
FIRST_YEAR_OF_1900S = 69  # As in POSIX, the year 68 is 2068, and 69 is 1969.

# Twelve of each: as in "sep", "sept" and "september".
_MONTH_SPELLINGS = [
    *(name[:3] for name in MONTH_NAMES),
    *(name[:4] for name in MONTH_NAMES),
    *MONTH_NAMES,
]

# These patterns are Arrow's, and are matched against text in lower case.
_CLOCK = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s?(?P<half>[ap])?(?:\.?m\.?)?"  # As in "pm" and "a.m."
)
_ZONE = r"(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +"
_MONTH_NAME = r"[a-z]{3,9}"
_ORDINAL = r"(?:st|nd|rd|th)?"
_BEFORE_CLOCK = r"(?:t|,? +(?:at +)?)"
# Which of a date's three parts is its day, its month or its year is decided afterwards.
_DATE = (
    rf"^(?:{_WEEKDAY})?"
    rf"(?P<first>\d{{1,4}}|{_MONTH_NAME}){_ORDINAL}(?P<mark>[-/. ]) ?"
    rf"(?P<middle>\d\d?|{_MONTH_NAME}){_ORDINAL}[-/., ] ?"
    r"(?P<last>\d{1,4})"
    rf"(?:{_BEFORE_CLOCK}{_CLOCK} ?{_ZONE})?$"
)
_MAY_END_IN_ZONE = (
    r"(?i)(z|utc|gmt"
    r"|\d[:.]\d\d.*[-+][\d:]+)$"  # A clock, and then an offset.
)
_IS_NO_NUMBER = (
    r"^[\d.]*:"  # 18:00
    r"|^\d+\.\d\d\.\d\d$"  # 18.00.00
    r"|[mM]"  # 6.00 PM
)


def stamps(cells: pa.Array) -> dict[str, pa.Array]:
    """Return the cells' times in each of the ORDERS, with null for a cell that does not fit it.

    The order counts only where a cell leaves it open. A time with a zone is given in UTC.
    """
    dates = _Dates(cells)
    return {order: dates.stamps(order) for order in ORDERS}


def offsets(cells: pa.Array) -> np.ndarray:
    """Return the seconds that each date is ahead of UTC, or NaN if it has no zone."""
    # The full pattern is slow, so it sees only the cells that this quick one lets through.
    rows = np.flatnonzero(pc.match_substring_regex(cells, _MAY_END_IN_ZONE).fill_null(False))
    fields = _Fields(cells.take(rows), _DATE)
    has_zone = (fields.length("utc") > 0) | (fields.length("sign") > 0)
    seconds = np.full(len(cells), np.nan)
    seconds[rows] = np.where(has_zone, fields.offsets(), np.nan)
    return seconds


def times_of_day(cells: pa.Array) -> pa.Array:
    """Return the times such as 18:00, 6:00 PM and 18.00.00, or null. 18.00 is a number."""
    ticks, is_valid = _Fields(cells, f"^{_CLOCK}$").clock()
    is_valid &= np.asarray(pc.match_substring_regex(cells, _IS_NO_NUMBER).fill_null(False))
    return pa.array(ticks % (DAY * MICROSECONDS), pa.time64("us"), mask=~is_valid)


class _Fields:
    """The named groups of a pattern, in each of some cells."""

    def __init__(self, cells: pa.Array, pattern: str) -> None:
        # Some systems write a narrow no-break space before AM and PM.
        text = pc.replace_substring(pc.utf8_lower(cells), "\u202f", " ")
        self._matches = pc.extract_regex(text, pattern)

    def text(self, group: str) -> pa.Array:
        return pc.struct_field(self._matches, group).fill_null("")

    def equals(self, group: str, text: str) -> np.ndarray:
        return np.asarray(pc.equal(self.text(group), text))

    def length(self, group: str) -> np.ndarray:
        return np.asarray(pc.utf8_length(self.text(group)))

    def number(self, group: str) -> np.ndarray:
        """Return the group's number, or 0 where it has none."""
        text = self.text(group)
        return np.asarray(pc.if_else(pc.ascii_is_decimal(text), text, "0").cast(pa.int64()))

    def named_month(self, group: str) -> np.ndarray:
        """Return the number of the month that the group names, or 0 where it names none."""
        spelling = pc.index_in(self.text(group), pa.array(_MONTH_SPELLINGS))
        index = np.asarray(spelling.fill_null(-1))
        return np.where(index < 0, 0, index % 12 + 1)

    def offsets(self) -> np.ndarray:
        """Return the seconds that each cell is ahead of UTC, or 0 if it does not say."""
        seconds = self.number("zone_hours") * 3600 + self.number("zone_minutes") * 60
        return np.where(self.equals("sign", "-"), -seconds, seconds)

    def clock(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the microseconds since midnight, and which cells match with a valid time."""
        hour = self.number("hour")
        minute = self.number("minute")
        second = self.number("second")
        has_half = self.length("half") > 0
        last_hour = np.where(has_half, 12, 23)
        is_valid = (hour <= last_hour) & (minute < 60) & (second <= 60)  # 60 is a leap second.
        is_valid &= np.asarray(self._matches.is_valid())

        start_of_half = np.where(self.equals("half", "p"), 12, 0)
        hour = np.where(has_half, start_of_half + hour % 12, hour)
        six_digits = pc.utf8_slice_codeunits(pc.utf8_rpad(self.text("fraction"), 6, "0"), 0, 6)
        microseconds = np.asarray(six_digits.cast(pa.int64()))
        return (hour * 3600 + minute * 60 + second) * MICROSECONDS + microseconds, is_valid


class _Dates:
    """Cells that are split into a date's three parts, ready to be read in any order."""

    def __init__(self, cells: pa.Array) -> None:
        fields = _Fields(cells, _DATE)
        self._first = fields.number("first")
        self._middle = fields.number("middle")
        self._last = fields.number("last")
        self._first_length = fields.length("first")
        self._last_length = fields.length("last")
        ticks, has_valid_clock = fields.clock()
        self._time = (ticks - fields.offsets() * MICROSECONDS).astype("timedelta64[us]")

        first_month = fields.named_month("first")
        self._named_month = first_month + fields.named_month("middle")
        self._has_name = self._named_month > 0
        self._starts_with_name = first_month > 0
        self._starts_with_year = (self._first_length == 4) & ~self._starts_with_name

        is_unclear = ~self._has_name & ~self._starts_with_year
        has_short_year = is_unclear & (self._last_length == 2)
        self._may_start_with_year = has_short_year & fields.equals("mark", "-")
        # With full stops, as in 1.2.2024, the day always comes first.
        self._is_order_open = is_unclear & ~fields.equals("mark", ".")

        is_padded = (self._first_length == 2) & (fields.length("middle") == 2)
        is_version = has_short_year & ~is_padded & ~fields.equals("mark", "/")  # Such as 1.2.10.
        is_list = ~self._has_name & fields.equals("mark", " ")  # Such as 10 11 12.
        self._is_date = has_valid_clock & ~is_version & ~is_list

    def stamps(self, order: str) -> pa.Array:
        year_leads = self._starts_with_year
        month_leads = self._starts_with_name
        fits = self._is_date.copy()
        if order == "year-first":
            year_leads = year_leads | self._may_start_with_year
            fits &= year_leads | ~self._is_order_open
        elif order == "month-first":
            month_leads = month_leads | self._is_order_open

        year = np.where(year_leads, self._first, self._last)
        year_length = np.where(year_leads, self._first_length, self._last_length)
        century = np.where(year < FIRST_YEAR_OF_1900S, 2000, 1900)
        year = np.where(year_length == 2, century + year, year)
        fits &= np.isin(year_length, (2, 4)) & (year > 0)

        month = np.where(month_leads, self._first, self._middle)
        month = np.where(self._has_name, self._named_month, month)
        fits &= (month >= 1) & (month <= 12)

        day = np.where(month_leads, self._middle, self._first)
        day = np.where(year_leads, self._last, day)
        month_start = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        date = month_start.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        fits &= date.astype("datetime64[M]") == month_start  # 31 April has run on into May.
        return pa.array(date + self._time, mask=~fits)
