"""Read one value as train's cells were meant, or raise ValueError.

A table's reader sees a whole column, and so can read more. What this reads, it reads alike.
"""

import datetime
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from . import categories, instants, units

PLAIN_NUMBER = re.compile(r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII)
_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[-+]\d\d:?\d\d)?)?", re.ASCII
)
_TIME = re.compile(r"\d\d:\d\d(:\d\d(\.\d{1,6})?)?", re.ASCII)
_NO_UNIT = units.Unit("")
_MICROSECONDS_A_DAY = instants.DAY * 10**6


class Refused(ValueError):
    """It says why, in words that go on from the value."""


class _Moment(NamedTuple):
    ticks: int  # Microseconds since 1970: in UTC if it has a zone, and otherwise as written.
    ahead: int | None  # The microseconds by which its zone is ahead of UTC, if it has one.


def is_number(value: Any) -> bool:
    is_real = isinstance(value, int | float | Decimal | np.integer | np.floating)
    return is_real and not isinstance(value, bool | np.timedelta64)


def amount(value: Any, meaning: Mapping[str, Any], decimal: str | None) -> float:
    """Return it in the column's unit. `decimal` is the mark that train had, if that is known."""
    if isinstance(value, str):
        number, unit = _spelt_amount(value, decimal)
    elif is_number(value) or isinstance(value, bool | np.bool_):
        number = float(value)
        unit = _NO_UNIT
    else:
        raise ValueError
    wanted = meaning.get("unit", "")
    factor = units.multiplier(unit, number == 0, wanted, meaning.get("needs_unit", False))
    if factor is not None:
        return number * factor
    if not unit.name:
        raise Refused(f"which needs its unit, such as {wanted!r}")
    raise Refused(f"and train is in {wanted!r}" if wanted else "and train has bare numbers")


def _spelt_amount(text: str, decimal: str | None) -> tuple[float, units.Unit]:
    if decimal != "," and PLAIN_NUMBER.fullmatch(text):
        return float(text), _NO_UNIT
    parts = units.split(text)
    if not parts:
        raise ValueError
    figures, unit = parts
    mark = decimal or "."
    number = units.number(figures, mark)
    if number is None:
        raise Refused(f"which is not a number with the decimal mark {mark!r}")
    if not decimal and units.number(figures, ",") not in (None, number):
        raise Refused("whose mark may part thousands or start a fraction. Give it as a number")
    return number, unit


def boolean(value: Any) -> float:
    truth = categories.truth(value)
    if truth is None:
        raise ValueError
    return float(truth)


def time(value: Any) -> datetime.time:
    if isinstance(value, str) and _TIME.fullmatch(value):
        return datetime.time.fromisoformat(value)
    if not isinstance(value, datetime.time) or value.tzinfo:
        raise ValueError
    return value


def days(value: Any, meaning: Mapping[str, Any], has_hours: bool) -> float:
    """Return the days since 1970: in UTC if train's times had a zone, or else as written."""
    ticks, ahead = _moment(value, meaning.get("count"))
    zone = meaning.get("zone")
    if zone and ahead is None and zone != instants.UTC:
        raise Refused("which has no time zone, and train's times have one. Add its offset")
    if not zone and ahead is not None:
        ticks += ahead
        is_midnight = ticks % _MICROSECONDS_A_DAY == 0
        if has_hours or not is_midnight:
            raise Refused("which has a time zone, and train's times have none. Take it off")
    return ticks / float(_MICROSECONDS_A_DAY)


def _moment(value: Any, count: str | None) -> _Moment:
    if isinstance(value, str) and re.match(instants.COUNTED, value, re.ASCII):
        value = float(value.replace(",", "."))
    if is_number(value):
        return _counted_moment(float(value), count)
    value = instants.as_datetime(value, _DATE)
    as_written = (value.replace(tzinfo=None) - instants.EPOCH) // instants.MICROSECOND
    if value.utcoffset() is None:
        return _Moment(as_written, None)
    ahead = value.utcoffset() // instants.MICROSECOND
    return _Moment(as_written - ahead, ahead)


@lru_cache(1)  # A cell is read once for each part of its date.
def _counted_moment(number: float, count: str | None) -> _Moment:
    ticks, is_unix = instants.counted(np.array([number]), count)
    return _Moment(int(ticks[0]), 0 if is_unix[0] else None)
