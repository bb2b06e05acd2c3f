"""Dates and times of day as people write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

ORDERS = ("day-first", "month-first", "year-first")

MONTHS = "january february march april may june july august september october november december"
_SPELLINGS = [name[:size] for size in (3, 4, 9) for name in MONTHS.split()]
_CLOCK = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s?(?P<half>[ap])?(?:\.?m\.?)?"
)
_DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?"
    r"(?P<b>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ] ?(?P<c>\d{1,4})"
    rf"(?:(?:t|,? +(?:at +)?){_CLOCK} ?(?P<utc>z|utc|gmt)?"
    r"(?:(?P<side>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)


class _Fields:
    def __init__(self, values: pa.Array, pattern: str) -> None:
        text = pc.replace_substring(pc.utf8_lower(values), "\u202f", " ")
        self._found = pc.extract_regex(text, pattern)
        self.matches = np.asarray(self._found.is_valid())

    def text(self, name: str) -> pa.Array:
        return pc.struct_field(self._found, name).fill_null("")

    def equals(self, name: str, text: str) -> np.ndarray:
        return np.asarray(pc.equal(self.text(name), text))

    def length(self, name: str) -> np.ndarray:
        return np.asarray(pc.utf8_length(self.text(name)))

    def number(self, name: str) -> np.ndarray:
        text = self.text(name)
        return np.asarray(pc.if_else(pc.ascii_is_decimal(text), text, "0").cast(pa.int64()))

    def month(self, name: str) -> np.ndarray:
        """0 if it is no month's name."""
        place = np.asarray(pc.index_in(self.text(name), pa.array(_SPELLINGS)).fill_null(-1))
        return np.where(place < 0, 0, place % 12 + 1)

    def offsets(self) -> np.ndarray:
        """Return the seconds that each is ahead of UTC, or 0 if it does not say."""
        ahead = (self.number("hours") * 60 + self.number("minutes")) * 60
        return np.where(self.equals("side", "-"), -ahead, ahead)

    def clock(self) -> tuple[np.ndarray, np.ndarray]:
        """Microseconds since midnight, and whether they are a time of day."""
        hour, minute, second = map(self.number, ("hour", "minute", "second"))
        has_half = self.length("half") > 0
        is_valid = (hour <= np.where(has_half, 12, 23)) & (minute < 60) & (second <= 60)
        hour = np.where(has_half, hour % 12 + 12 * self.equals("half", "p"), hour)
        digits = pc.utf8_slice_codeunits(pc.utf8_rpad(self.text("fraction"), 6, "0"), 0, 6)
        ticks = ((hour * 60 + minute) * 60 + second) * 10**6 + np.asarray(digits.cast(pa.int64()))
        return ticks, is_valid & self.matches


def stamps(values: pa.Array) -> dict[str, pa.Array]:
    """For each order, their times in UTC, or null. The order counts only where it is in doubt."""
    fields = _Fields(values, _DATE)
    a, b, c = map(fields.number, "abc")
    size_a, size_b, size_c = map(fields.length, "abc")
    name_a, name_b = fields.month("a"), fields.month("b")
    ticks, is_valid = fields.clock()
    ticks = ticks - fields.offsets() * 10**6
    is_named, is_long = (name_a > 0) | (name_b > 0), (size_a == 4) & (name_a == 0)
    is_short = ~is_named & ~is_long & (size_c == 2)
    # 1.2.10 is a version, and 10 11 12 a list.
    is_valid &= ~is_short | fields.equals("mark", "/") | ((size_a == 2) & (size_b == 2))
    is_valid &= is_named | ~fields.equals("mark", " ")
    is_open = ~is_named & ~is_long & ~fields.equals("mark", ".")
    found = {}
    for order in ORDERS:
        year_leads = is_long | (is_short & fields.equals("mark", "-") & (order == "year-first"))
        month_leads = (name_a > 0) | (is_open & (order == "month-first"))
        year, size = np.where(year_leads, a, c), np.where(year_leads, size_a, size_c)
        year = np.where(size == 2, year + np.where(year < 69, 2000, 1900), year)
        month = np.where(is_named, name_a + name_b, np.where(month_leads, a, b))
        day = np.where(year_leads, c, np.where(month_leads, b, a))
        first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        date = first.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        fits = is_valid & np.isin(size, (2, 4)) & (month >= 1) & (month <= 12) & (year > 0)
        fits &= date.astype("datetime64[M]") == first
        fits &= year_leads | ~is_open | (order != "year-first")
        found[order] = pa.array(date + ticks.astype("timedelta64[us]"), mask=~fits)
    return found


def offsets(values: pa.Array) -> np.ndarray:
    """Return the seconds that each is ahead of UTC, or NaN if it has no zone."""
    found = np.full(len(values), np.nan)
    may_have_zone = pc.match_substring_regex(values, r"(?i)(z|utc|gmt|\d[:.]\d\d.*[-+][\d:]+)$")
    rows = np.flatnonzero(may_have_zone.fill_null(False))
    fields = _Fields(values.take(rows), _DATE)
    has_zone = (fields.length("utc") > 0) | (fields.length("side") > 0)
    found[rows] = np.where(has_zone, fields.offsets(), np.nan)
    return found


def times(values: pa.Array) -> pa.Array:
    """18:00, 6:00 PM and 18.00.00, or null. 18.00 is a number."""
    fields = _Fields(values, f"^{_CLOCK}$")
    ticks, is_valid = fields.clock()
    is_marked = pc.match_substring_regex(values, r"^[\d.]*:|^\d+\.\d\d\.\d\d$|[mM]")
    is_valid &= np.asarray(is_marked.fill_null(False))
    return pa.array(ticks % (86_400 * 10**6), pa.time64("us"), mask=~is_valid)
