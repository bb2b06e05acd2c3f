"""Turn one of Python's own values into one feature.

A number in text must be spelt as train's were, and a date like 2024-12-31 18:00. A `column` and an
`encoding` are as model.json has them.
"""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from . import instants, strict
from .categories import Lookup, Unmatched
from .limits import LARGEST
from .words import Projection

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "?")

_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}([eE].*)?")  # Its point may part thousands.
_WRAPPED = re.compile(r"^0+(\d+)$|^'(.*)'$")
_OTHER_SPACES = re.compile(r"[^\S\t-\r\x1c-\x1f]+")
_TRUTH = {"true": 1.0, "false": 0.0}
_HOUR = 3600  # Seconds.

Json = Mapping[str, Any]
Read = Callable[[Any], float]


class Unusual(ValueError):
    """A value that is not what its column held in train, or is not in a plain spelling."""


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def marks_of(name: str, encoding: Json) -> list[str]:
    """Return the study's own spellings of "missing" in a column."""
    return [*encoding.get("missing", ()), *encoding.get("missing_in", {}).get(name, ())]


class Gaps:
    """The values that mean "missing" in a column."""

    def __init__(self, column: Json, marks: Sequence[str]) -> None:
        categories = column.get("categories") or ()
        self._texts = {gap for gap in MISSING if gap not in categories} | set(marks)
        self.numbers = {float(mark) for mark in marks if strict.PLAIN_NUMBER.fullmatch(mark)}

    def __contains__(self, value: Any) -> bool:
        if not isinstance(value, str):
            return is_missing(value) or (strict.is_number(value) and float(value) in self.numbers)
        text = value.strip()
        if text in self._texts:
            return True
        if self.numbers and strict.PLAIN_NUMBER.fullmatch(text):
            return float(text) in self.numbers
        return False


def feature_encoder(column: Json, encoding: Json, read: Read) -> Read:
    """Return a function from a cell to its feature, which is NaN for a gap.

    `read` takes any other cell to its number. The function raises Unusual where that fails.
    """
    name = column["name"]
    cells = column["cells"]
    part = column.get("part")
    origin = column.get("origin", 0)
    is_coded = column.get("categories") is not None
    marks = marks_of(name, encoding)
    gaps = Gaps(column, marks)
    # These are gaps once a value is read, whatever its spelling was.
    marked_numbers: set[float] = set()
    if cells == "number" and not is_coded:
        marked_numbers = gaps.numbers
    elif cells == "date" and not is_coded:
        marked_numbers = {_days(mark) for mark in marks if _DATE.fullmatch(mark)}
    needs_unit = encoding.get("meanings", {}).get(name, {}).get("needs_unit")
    takes_numbers_as_they_are = cells == "number" and not (is_coded or marks or needs_unit)

    def encode(value: Any) -> float:
        if takes_numbers_as_they_are and type(value) in (float, int) and -LARGEST < value < LARGEST:
            return float(value - origin)
        if isinstance(value, str):
            value = value.strip()
        try:
            if value in gaps:
                return math.nan
            number = read(value)
            if math.isnan(number):
                return math.nan
            if number in marked_numbers and not isinstance(value, bool | np.bool_):
                return math.nan
            if part:
                number = _part_of_date(number, part, column.get("zone"))
            return float(number - origin)
        except Unmatched as error:
            raise Unusual(f"column {name!r} {error}") from None
        except strict.Refused as error:
            raise Unusual(f"column {name!r} holds {value!r}, {error}") from None
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            raise Unusual(f"column {name!r} holds {value!r}, which is not a {cells}") from None

    return encode


def plain_encoder(name: str, cells: str) -> Read:
    """Return `feature_encoder`'s function for a column of which only the kind of cell is known."""
    return feature_encoder({"name": name, "cells": cells}, {}, _PLAIN_READERS.get(cells, _number))


def reader(column: Json, encoding: Json, decimal: str | None) -> Read:
    """Return what turns a value of that column into its number, or its category's code."""
    categories = column.get("categories")
    if column.get("matching"):
        return Lookup(column["categories"], column["matching"]).code
    if categories is not None and column["cells"] == "text":
        return _text_codes(categories)
    if categories is None and encoding.get("is_strict"):
        return _strict_reader(column, encoding, decimal)
    read = _PLAIN_READERS.get(column["cells"], _number)
    if categories is not None:
        read = _value_codes(categories, read)
    if decimal == ",":
        return partial(_beside_decimal_commas, read)
    return read


def _strict_reader(column: Json, encoding: Json, decimal: str | None) -> Read:
    """Return a reader that holds a value to the unit or the zone that train had."""
    name = column["name"]
    cells = column["cells"]
    meaning = encoding.get("meanings", {}).get(name, {})
    if cells == "number":
        mark = meaning.get("decimal", decimal)
        return lambda value: _number(strict.amount(value, meaning, mark))
    if cells == "date":
        parts = [feature.get("part") for feature in encoding["features"] if feature["name"] == name]
        return partial(strict.days, meaning=meaning, has_hours="hour" in parts)
    if cells == "time":
        return lambda value: _hours(strict.time(value))
    if cells == "boolean":
        return strict.boolean
    return _PLAIN_READERS.get(cells, _number)


class FreeText:
    """The readers of a free text's features. They project a cell once between them."""

    def __init__(self, stored: Json) -> None:
        self._project = lru_cache(1)(Projection(stored))
        self._readers_made = 0

    def next_reader(self) -> Read:
        place = self._readers_made
        self._readers_made += 1
        return lambda value: self._project(_as_text(value))[place]


def _number(value: Any) -> float:
    if isinstance(value, str) and not strict.PLAIN_NUMBER.fullmatch(value):
        raise ValueError
    return min(LARGEST, max(-LARGEST, float(value)))


def _boolean(value: Any) -> float:
    return _TRUTH[value.lower()] if isinstance(value, str) else float(value)


def _days(value: Any) -> float:
    moment = instants.as_datetime(value, _DATE)
    ahead = moment.utcoffset() or datetime.timedelta()
    microseconds = (moment.replace(tzinfo=None) - ahead - instants.EPOCH) // instants.MICROSECOND
    return float(microseconds / (instants.DAY * 1e6))


def _hours(value: Any) -> float:
    if isinstance(value, str) and ":" in value:
        value = datetime.time.fromisoformat(value)
    seconds = (value.hour * 60 + value.minute) * 60 + value.second
    return float((seconds * 10**6 + value.microsecond) / (_HOUR * 1e6))


def _seconds(value: Any) -> float:
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
    return float(np.round(value / datetime.timedelta(seconds=1), 6))


_PLAIN_READERS: dict[str, Read] = {
    "number": _number,
    "boolean": _boolean,
    "date": _days,
    "time": _hours,
    "duration": _seconds,
}


def _part_of_date(days: float, part: str, zone: str | None) -> float:
    seconds = round(days * instants.DAY)
    if zone:
        seconds += instants.offset(seconds, zone)
    moment = instants.EPOCH + datetime.timedelta(seconds=seconds)
    if part == "weekday":
        return moment.weekday()
    if part == "day":
        return moment.day
    if part == "month":
        return moment.month
    return seconds % instants.DAY / _HOUR


def _as_text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _bare(text: str) -> str:
    """Return the text in one Unicode form, with plain spaces, and without quotes or zeros first."""
    spaced = _OTHER_SPACES.sub(" ", unicodedata.normalize("NFD", text))
    return _WRAPPED.sub(r"\1\2", spaced)


def _text_codes(categories: list[str]) -> Read:
    codes = {name: float(code) for code, name in enumerate(categories)}
    bare_codes = {_bare(name): code for name, code in codes.items()}
    if len(bare_codes) < len(codes):  # Two categories differ only in what `_bare` takes off.
        bare_codes = {}

    def read(value: Any) -> float:
        text = value if isinstance(value, str) else _as_text(value)
        if text in codes:
            return codes[text]
        return bare_codes.get(_bare(text), math.nan)

    return read


def _value_codes(categories: list[str], read: Read) -> Read:
    codes = {read(name): float(code) for code, name in enumerate(categories)}
    return lambda value: codes.get(read(value), math.nan)


def _beside_decimal_commas(read: Read, value: Any) -> float:
    if isinstance(value, str) and _GROUPED.fullmatch(value):
        raise strict.Refused("whose point may part thousands, as in train. Give it as a number")
    return read(value)
