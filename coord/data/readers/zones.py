"""Find the time zone of train's times, and hold new times to it."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data.meanings import Meaning
from coord.errors import InputError, quoted
from coord.portable import instants
from coord.portable.instants import DAY, UTC

# One zone for each common rule of summer time. Offsets in text do not name theirs.
_WITH_SUMMER_TIME = (
    *("Europe/London", "Europe/Paris", "Europe/Athens", "Asia/Jerusalem", "Africa/Cairo"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Halifax", "America/Anchorage", "America/Santiago", "America/Sao_Paulo"),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
)
_UNIVERSAL = {"utc", "etc/utc", "gmt", "etc/gmt", "z", "zulu", "universal", "+00:00", "-00:00"}


@dataclass(frozen=True)
class Times:
    """Dates, whatever they were written as."""

    stamps: pa.Array  # Timestamps in microseconds: in UTC if they have a zone, or else as written.
    offsets: np.ndarray  # Seconds ahead of UTC. NaN where there is no zone.

    @classmethod
    def of_typed(cls, name: str, cells: pa.Array) -> "Times":
        stamps = cells.cast(pa.timestamp("us"), safe=False)
        zone = of_type(name, cells.type)
        if zone is None:
            return cls(stamps, np.full(len(stamps), np.nan))
        return cls(stamps, instants.offsets(_ticks(stamps) // 10**6, zone).astype(np.float64))

    @classmethod
    def of_numbers(cls, numbers: np.ndarray, count: str | None) -> "Times":
        ticks, is_unix = instants.counted(numbers, count)
        is_gap = np.isnan(ticks)
        stamps = pa.array(np.where(is_gap, 0, ticks).astype(np.int64), mask=is_gap)
        return cls(stamps.cast(pa.timestamp("us")), np.where(is_unix, 0, np.nan))

    def otherwise(self, other: "Times") -> "Times":
        """Return these, with the other's where they have none."""
        offsets = np.where(self.stamps.is_valid(), self.offsets, other.offsets)
        return Times(pc.coalesce(self.stamps, other.stamps), offsets)

    def like_train(self, name: str, cells: pa.Array, meaning: Meaning, has_hours: bool) -> pa.Array:
        """Return the stamps on train's clock. One that could be two times there is refused."""
        is_filled, is_zoned = np.asarray(self.stamps.is_valid()), ~np.isnan(self.offsets)
        if meaning.zone == UTC:
            return self.stamps
        if meaning.zone:
            for row in np.flatnonzero(is_filled & ~is_zoned)[:1]:
                raise InputError(
                    f"column {quoted(name)} holds {quoted(cells[row].as_py())}, which has no time "
                    f"zone, and train's times have one. Add its offset, as in 10:00+02:00, or call "
                    f"tz_localize({quoted(meaning.zone)})."
                )
            return self.stamps
        local = _ticks(self.stamps) + np.nan_to_num(self.offsets).astype(np.int64) * 10**6
        is_a_day = (local % (DAY * 10**6) == 0) & (not has_hours)
        for row in np.flatnonzero(is_filled & is_zoned & ~is_a_day)[:1]:
            raise InputError(
                f"column {quoted(name)} holds {quoted(cells[row].as_py())}, which has a time zone, "
                "and train's times have none. Write it as train's clock would show it, without a "
                "zone: in pandas, tz_convert(ZONE).dt.tz_localize(None)."
            )
        return pa.array(local, mask=~is_filled).cast(pa.timestamp("us"))


def _ticks(stamps: pa.Array) -> np.ndarray:
    return np.asarray(stamps.cast(pa.int64()).fill_null(0))


def of_type(name: str, kind: pa.DataType) -> str | None:
    """Return the zone of a typed column, if it has one."""
    zone: str | None = getattr(kind, "tz", None)
    if zone is None:
        return None
    if zone.lower() in _UNIVERSAL:
        return UTC
    try:
        instants.zone_named(zone)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"column {quoted(name)} is in the time zone {quoted(zone)}, which is unknown here. "
            "Convert it to one such as Europe/Paris, or install tzdata."
        ) from None
    return zone


@dataclass
class Tally:
    """The offsets among a column's times, which show its zone."""

    by_day: set[tuple[int, int]] = field(default_factory=set)  # A Unix time and its offset.
    naive: str | None = None  # A cell of each kind.
    zoned: str | None = None

    def add(self, cells: pa.Array, times: Times) -> None:
        is_filled, is_zoned = np.asarray(times.stamps.is_valid()), ~np.isnan(times.offsets)
        for row in np.flatnonzero(is_filled & ~is_zoned)[:1]:
            self.naive = self.naive or cells[row].as_py()
        rows = np.flatnonzero(is_filled & is_zoned)
        if not len(rows):
            return
        self.zoned = self.zoned or cells[rows[0]].as_py()
        seconds, offsets = _ticks(times.stamps)[rows] // 10**6, times.offsets[rows].astype(np.int64)
        firsts = np.unique(seconds // DAY * 10 * DAY + offsets, return_index=True)[1]
        self.by_day.update(zip(seconds[firsts].tolist(), offsets[firsts].tolist(), strict=True))

    def zone(self, name: str) -> str | None:
        """Return the zone that has all those offsets, or else UTC. None if the times have none."""
        offsets = {offset for _, offset in self.by_day}
        if not offsets or offsets == {0}:
            return UTC if offsets else None
        if self.naive:
            raise InputError(
                f"column {quoted(name)} holds {quoted(self.zoned)}, which has a time zone, and "
                f"{quoted(self.naive)}, which has none. Give every time its offset, or none."
            )
        if len(offsets) == 1:
            hours, minutes = divmod(abs(min(offsets)) // 60, 60)
            return f"{'-' if min(offsets) < 0 else '+'}{hours:02}:{minutes:02}"
        for zone in _WITH_SUMMER_TIME:
            if all(instants.offset(at, zone) == offset for at, offset in self.by_day):
                return zone
        return UTC
