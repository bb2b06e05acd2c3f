"""Read one value as train's cells were meant, or raise ValueError.

A table's reader sees a whole column, and so can read more. What this reads, it reads alike.
"""

import datetime
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from . import categories, instants, units

_DATE = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[-+]\d\d:?\d\d)?)?", re.ASCII
)
_TIME = re.compile(r"\d\d:\d\d(:\d\d(\.\d{1,6})?)?", re.ASCII)
_PLAIN = re.compile(r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII)
_EPOCH, _TICK = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)


class Refused(ValueError):
    """It says why, in words that go on from the value."""


def is_number(value: Any) -> bool:
    is_real = isinstance(value, int | float | Decimal | np.integer | np.floating)
    return is_real and not isinstance(value, bool | np.timedelta64)


def amount(value: Any, meaning: Mapping[str, Any], decimal: str | None) -> float:
    """Return it in the column's unit. `decimal` is the mark that train had, if that is known."""
    if isinstance(value, str):
        number, unit = _spelt(value, decimal)
    elif is_number(value) or isinstance(value, bool | np.bool_):
        number, unit = float(value), units.Unit("")
    else:
        raise ValueError
    wanted = meaning.get("unit", "")
    factor = units.multiplier(unit, not number, wanted, meaning.get("needs_unit", False))
    if factor is None and not unit.name:
        raise Refused(f"which needs its unit, such as {wanted!r}")
    if factor is None:
        raise Refused(f"and train is in {wanted!r}" if wanted else "and train has bare numbers")
    return number * factor


def _spelt(text: str, decimal: str | None) -> tuple[float, units.Unit]:
    if decimal != "," and _PLAIN.fullmatch(text):
        return float(text), units.Unit("")
    parts = units.split(text)
    if not parts:
        raise ValueError
    number = units.number(parts[0], decimal or ".")
    if number is None:
        raise Refused(f"which is not a number with the decimal mark {decimal or '.'!r}")
    if not decimal and units.number(parts[0], ",") not in (None, number):
        raise Refused("whose mark may part thousands or start a fraction. Give it as a number")
    return number, parts[1]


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
    ticks, ahead = _ticks(value, meaning.get("count"))
    zone = meaning.get("zone")
    if zone and ahead is None and zone != instants.UTC:
        raise Refused("which has no time zone, and train's times have one. Add its offset")
    if not zone and ahead is not None:
        ticks += ahead
        if has_hours or ticks % (instants.DAY * 10**6):
            raise Refused("which has a time zone, and train's times have none. Take it off")
    return ticks / (instants.DAY * 1e6)


def _ticks(value: Any, count: str | None) -> tuple[int, int | None]:
    """Return its microseconds since 1970, and those that it is ahead of UTC if it has a zone."""
    is_counted = isinstance(value, str) and re.match(instants.COUNTED, value, re.ASCII)
    if is_counted or is_number(value):
        number = float(value.replace(",", ".") if is_counted else value)
        ticks, is_unix = instants.counted(np.array([number]), count)
        return int(ticks[0]), 0 if is_unix[0] else None
    value = instants.as_datetime(value, _DATE)
    local, ahead = (value.replace(tzinfo=None) - _EPOCH) // _TICK, value.utcoffset()
    return (local, None) if ahead is None else (local - ahead // _TICK, ahead // _TICK)
