"""Find the time zone of train's times, and hold new times to it."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.data.meanings import Meaning
from coord.data.readers.dates import MICROSECONDS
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
_NAMES_OF_UTC = ("utc", "etc/utc", "gmt", "etc/gmt", "z", "zulu", "universal", "+00:00", "-00:00")
_OFFSET_RANGE = 10 * DAY  # No two offsets are so far apart, even those that are written wrong.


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
        offsets = instants.offsets(_ticks(stamps) // MICROSECONDS, zone)
        return cls(stamps, offsets.astype(np.float64))

    @classmethod
    def of_numbers(cls, numbers: np.ndarray, count: str | None) -> "Times":
        """Return the dates that the numbers count, with null for a number that counts none."""
        ticks, is_unix = instants.counted(numbers, count)
        is_gap = np.isnan(ticks)
        stamps = pa.array(np.where(is_gap, 0, ticks).astype(np.int64), mask=is_gap)
        return cls(stamps.cast(pa.timestamp("us")), np.where(is_unix, 0, np.nan))

    @property
    def is_filled(self) -> np.ndarray:
        return np.asarray(self.stamps.is_valid())

    @property
    def is_zoned(self) -> np.ndarray:
        return np.asarray(self.is_filled & ~np.isnan(self.offsets))

    @property
    def is_naive(self) -> np.ndarray:
        return np.asarray(self.is_filled & np.isnan(self.offsets))

    def filled_from(self, other: "Times") -> "Times":
        """Return these times, with the other's where they have none."""
        offsets = np.where(self.is_filled, self.offsets, other.offsets)
        return Times(pc.coalesce(self.stamps, other.stamps), offsets)

    def on_trains_clock(
        self, name: str, cells: pa.Array, meaning: Meaning, has_hours: bool
    ) -> pa.Array:
        """Return the stamps on train's clock. One that could be two times there is refused.

        `cells` has them as they were written. `has_hours` says that the time of day is a feature.
        """
        if not meaning.zone:
            return self._without_zones(name, cells, has_hours)
        if meaning.zone != UTC:
            naive = _first_cell(cells, self.is_naive)
            if naive is not None:
                raise InputError(
                    f"column {quoted(name)} holds {quoted(naive)}, which has no time zone, and "
                    "train's times have one. Add its offset, as in 10:00+02:00, or call "
                    f"tz_localize({quoted(meaning.zone)})."
                )
        return self.stamps

    def _without_zones(self, name: str, cells: pa.Array, has_hours: bool) -> pa.Array:
        """Return the stamps for a train without zones, where only a whole day may have one."""
        local = _ticks(self.stamps) + np.nan_to_num(self.offsets).astype(np.int64) * MICROSECONDS
        is_in_doubt = self.is_zoned
        if not has_hours:
            is_midnight = local % (DAY * MICROSECONDS) == 0
            is_in_doubt &= ~is_midnight
        zoned = _first_cell(cells, is_in_doubt)
        if zoned is not None:
            raise InputError(
                f"column {quoted(name)} holds {quoted(zoned)}, which has a time zone, "
                "and train's times have none. Write it as train's clock would show it, without a "
                "zone: in pandas, tz_convert(ZONE).dt.tz_localize(None)."
            )
        return pa.array(local, mask=~self.is_filled).cast(pa.timestamp("us"))


def _ticks(stamps: pa.Array) -> np.ndarray:
    return np.asarray(stamps.cast(pa.int64()).fill_null(0))


def _first_cell(cells: pa.Array, mask: np.ndarray) -> object:
    """Return the first of the masked cells, or None if there is none."""
    rows = np.flatnonzero(mask)
    return cells[rows[0]].as_py() if len(rows) else None


def of_type(name: str, data_type: pa.DataType) -> str | None:
    """Return the zone of a typed column, if it has one."""
    zone: str | None = getattr(data_type, "tz", None)
    if zone is None:
        return None
    if zone.lower() in _NAMES_OF_UTC:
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
class OffsetTally:
    """The offsets among a column's times, which show its zone."""

    # Unix times with their offsets: of each batch, one for each day and offset.
    samples: set[tuple[int, int]] = field(default_factory=set)
    naive_cell: object = None
    zoned_cell: object = None

    def add(self, cells: pa.Array, times: Times) -> None:
        is_zoned = times.is_zoned
        self.naive_cell = self.naive_cell or _first_cell(cells, times.is_naive)
        self.zoned_cell = self.zoned_cell or _first_cell(cells, is_zoned)
        seconds = _ticks(times.stamps)[is_zoned] // MICROSECONDS
        offsets = times.offsets[is_zoned].astype(np.int64)
        day_and_offset = seconds // DAY * _OFFSET_RANGE + offsets
        _, rows = np.unique(day_and_offset, return_index=True)
        self.samples.update(zip(seconds[rows].tolist(), offsets[rows].tolist(), strict=True))

    def zone(self, name: str) -> str | None:
        """Return the zone that has all those offsets, or else UTC. None if the times have none."""
        offsets = {offset for _, offset in self.samples}
        if not offsets:
            return None
        if offsets == {0}:
            return UTC
        if self.naive_cell:
            raise InputError(
                f"column {quoted(name)} holds {quoted(self.zoned_cell)}, which has a time zone, "
                f"and {quoted(self.naive_cell)}, which has none. Give every time its offset, or "
                "none."
            )
        if len(offsets) == 1:
            return _fixed_zone(offsets.pop())
        for zone in _WITH_SUMMER_TIME:
            if all(instants.offset(time, zone) == offset for time, offset in self.samples):
                return zone
        return UTC


def _fixed_zone(offset: int) -> str:
    """Return the name of the zone that is always so many seconds ahead, such as "+09:00"."""
    sign = "-" if offset < 0 else "+"
    hours, minutes = divmod(abs(offset) // 60, 60)
    return f"{sign}{hours:02}:{minutes:02}"
