"""Encode Python's own values as a model's features, with no table around them.

A number in text must be spelt as train's were, and a date like 2024-12-31 18:00.
"""

import datetime
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import count
from typing import Any

import numpy as np

from . import instants, strict
from .categories import Lookup, Unmatched
from .words import Projection

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "?")
LARGEST = float(np.finfo(np.float32).max)
_NUMBER = re.compile(r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}([eE].*)?")  # Its point may part thousands.
_WRAPPED = re.compile(r"^0+(\d+)$|^'(.*)'$")
_EPOCH, _TICK = datetime.datetime(1970, 1, 1), datetime.timedelta(microseconds=1)
_TRUTH = {"true": 1.0, "false": 0.0}

Step = Callable[[Any], float]


class Unusual(ValueError):
    """A value that is not what its column held in train, or is not in a plain spelling."""


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _number(value: Any) -> float:
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        raise ValueError
    return min(LARGEST, max(-LARGEST, float(value)))


def _boolean(value: Any) -> float:
    return _TRUTH[value.lower()] if isinstance(value, str) else float(value)


def _days(value: Any) -> float:
    value = instants.as_datetime(value, _DATE)
    ahead = value.utcoffset() or datetime.timedelta()
    return float((value.replace(tzinfo=None) - ahead - _EPOCH) // _TICK / 86_400e6)


def _hours(value: Any) -> float:
    at = datetime.time.fromisoformat(value) if isinstance(value, str) and ":" in value else value
    return float((((at.hour * 60 + at.minute) * 60 + at.second) * 10**6 + at.microsecond) / 3600e6)


def _seconds(value: Any) -> float:
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
    return float(np.round(value / datetime.timedelta(seconds=1), 6))


_READERS: dict[str, Step] = {"number": _number, "boolean": _boolean, "date": _days}
_READERS |= {"time": _hours, "duration": _seconds}


def _part(days: float, part: str, zone: str | None) -> float:
    seconds = round(days * 86_400)
    if zone:
        seconds += instants.offset(seconds, zone)
    at = _EPOCH + datetime.timedelta(seconds=seconds)
    parts = {"weekday": at.weekday(), "day": at.day, "month": at.month}
    return parts.get(part, seconds % 86_400 / 3600)


def _text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _bare(text: str) -> str:
    spaced = re.sub(r"[^\S\t-\r\x1c-\x1f]+", " ", unicodedata.normalize("NFD", text))
    return _WRAPPED.sub(r"\1\2", spaced)


def _text_codes(categories: list[str]) -> Step:
    codes = {name: float(code) for code, name in enumerate(categories)}
    bare = {_bare(name): code for name, code in codes.items()}
    bare = bare if len(bare) == len(codes) else {}

    def code(value: Any) -> float:
        text = value if isinstance(value, str) else _text(value)
        return codes[text] if text in codes else bare.get(_bare(text), math.nan)

    return code


def _value_codes(categories: list[str], read: Step) -> Step:
    codes = {read(name): float(code) for code, name in enumerate(categories)}
    return lambda value: codes.get(read(value), math.nan)


def _beside_commas(read: Step, value: Any) -> float:
    if isinstance(value, str) and _GROUPED.fullmatch(value):
        raise strict.Refused("whose point may part thousands, as in train. Give it as a number")
    return read(value)


def _reader(column: Mapping[str, Any], encoding: Mapping[str, Any], decimal: str | None) -> Step:
    """Return what turns a value of that column into its number, or its category's code."""
    name, cells, categories = column["name"], column["cells"], column.get("categories")
    if column.get("matching"):
        return Lookup(column["categories"], column["matching"]).code
    if categories is not None and cells == "text":
        return _text_codes(categories)
    read = _READERS.get(cells, _number)
    if categories is not None or not encoding.get("is_strict"):
        read = read if categories is None else _value_codes(categories, read)
        return partial(_beside_commas, read) if decimal == "," else read
    meaning = encoding.get("meanings", {}).get(name, {})
    if cells == "number":
        mark = meaning.get("decimal", decimal)
        return lambda value: _number(strict.amount(value, meaning, mark))
    if cells == "date":
        parts = (one.get("part") for one in encoding["features"] if one["name"] == name)
        return partial(strict.days, meaning=meaning, has_hours="hour" in parts)
    if cells == "time":
        return lambda value: _hours(strict.time(value))
    return strict.boolean if cells == "boolean" else read


class _Gaps:
    """The values that mean "missing" in a column."""

    def __init__(self, column: Mapping[str, Any], marks: Sequence[str]) -> None:
        categories = column.get("categories") or ()
        self._texts = {gap for gap in MISSING if gap not in categories} | set(marks)
        self.numbers = {float(mark) for mark in marks if _NUMBER.fullmatch(mark)}

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, str):
            text = value.strip()
            is_number = bool(self.numbers and _NUMBER.fullmatch(text))
            return text in self._texts or (is_number and float(text) in self.numbers)
        return is_missing(value) or (strict.is_number(value) and float(value) in self.numbers)


def step(
    column: Mapping[str, Any],
    marks: Sequence[str],
    own: Step | None = None,
    takes_numbers: bool = True,
) -> Step:
    """For a column as model.json has it, and the values that mean "missing" in it.

    `own` reads its values. Unless it `takes_numbers`, even a float must go through that.
    """
    cells, categories, part = column["cells"], column.get("categories"), column.get("part")
    origin, convert = column.get("origin", 0), own or _reader(column, {}, None)
    gaps = _Gaps(column, marks)
    # These count once a value is read, whatever its spelling was.
    marked = gaps.numbers if cells == "number" else set()
    if cells == "date":
        marked = {_days(mark) for mark in marks if _DATE.fullmatch(mark)}
    is_plain = cells == "number" and categories is None and not marks and takes_numbers

    def encoded(value: Any) -> float:
        if is_plain and type(value) in (float, int) and -LARGEST < value < LARGEST:
            return float(value - origin)
        value = value.strip() if isinstance(value, str) else value
        try:
            if value in gaps:
                return math.nan
            number = convert(value)
            is_read = categories is None and not isinstance(value, bool | np.bool_)
            if math.isnan(number) or (is_read and number in marked):
                return math.nan
            return float((_part(number, part, column.get("zone")) if part else number) - origin)
        except Unmatched as error:
            raise Unusual(f"column {column['name']!r} {error}") from None
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError) as error:
            why = error if isinstance(error, strict.Refused) else f"which is not a {cells}"
            raise Unusual(f"column {column['name']!r} holds {value!r}, {why}") from None

    return encoded


def _aspects(stored: Mapping[str, Any]) -> Iterator[Step]:
    """For each feature of a free text in turn. They share the work."""
    project = lru_cache(1)(Projection(stored))
    for place in count():
        yield lambda value, place=place: project(_text(value))[place]  # type: ignore[misc]


class Encoder:
    def __init__(self, encoding: Mapping[str, Any], decimal: str | None = None) -> None:
        """`encoding` is that key of model.json, and `decimal` the mark of train's whole table."""
        features = encoding["features"]
        margins = [{"name": name, "cells": "number"} for name in encoding.get("margin", ())]
        self._features, self._steps = len(features), list[tuple[str, Step]]()
        self._fills = np.array([one.get("fill") for one in features], dtype=np.float64)
        self._checked: list[tuple[int, Lookup, _Gaps]] = []
        aspects = {name: _aspects(stored) for name, stored in encoding.get("texts", {}).items()}
        for place, column in enumerate((*features, *margins)):
            name = column["name"]
            marks = [*encoding.get("missing", ()), *encoding.get("missing_in", {}).get(name, ())]
            read = next(aspects[name]) if name in aspects else _reader(column, encoding, decimal)
            needs_unit = encoding.get("meanings", {}).get(name, {}).get("needs_unit")
            self._steps.append((name, step(column, marks, read, not needs_unit)))
            if encoding.get("is_strict") and column.get("categories") is not None:
                lookup = Lookup(column["categories"], column.get("matching"))
                self._checked.append((place, lookup, _Gaps(column, marks)))

    def rows(self, rows: Sequence[Mapping[Any, Any]]) -> tuple[np.ndarray, np.ndarray | None]:
        """The features, and the margin if the model takes one."""
        if rows and not all(isinstance(name, str) for name in rows[0]):
            rows = [{str(name): cell for name, cell in row.items()} for row in rows]
        try:
            found = [[encode(row[name]) for name, encode in self._steps] for row in rows]
        except KeyError as error:
            raise Unusual(f"a row lacks {error}. Give it every column that train has") from None
        x = np.array(found).reshape(len(rows), len(self._steps))
        self._check_unseen(rows, np.isnan(x))
        return self._parted(x)

    def table(self, table: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """Likewise, for anything that gives a column by its name."""
        fields = getattr(getattr(table, "dtype", None), "names", None)
        keys = list(fields or getattr(table, "columns", table))
        by_name = {str(key): key for key in keys}
        names = list(dict.fromkeys(name for name, _ in self._steps))
        for name in names:
            if name not in by_name:
                raise Unusual(f"the table lacks {name!r}. Give it every column that train has")
        if len(by_name) < len(keys):
            raise Unusual("the table has two columns of one name. Rename one")
        cells = zip(*(_cells(table[by_name[name]]) for name in names), strict=True)
        return self.rows([dict(zip(names, row, strict=True)) for row in cells])

    def _check_unseen(self, rows: Sequence[Mapping[str, Any]], is_nan: np.ndarray) -> None:
        for place, lookup, gaps in self._checked if is_nan.any() else ():
            name = self._steps[place][0]
            cells = [rows[row][name] for row in np.flatnonzero(is_nan[:, place]).tolist()]
            unseen = Counter(cell for cell in cells if cell not in gaps)
            try:
                if unseen:
                    lookup.check(unseen, len(rows) - len(cells) + unseen.total())
            except Unmatched as error:
                raise Unusual(f"column {name!r} {error}") from None

    def _parted(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        x = found[:, : self._features]
        x = np.where(np.isnan(x), self._fills, x)
        if found.shape[1] == self._features:
            return x, None
        if not (np.abs(margin := found[:, self._features :]) < LARGEST).all():
            raise Unusual("a margin is missing or infinite")
        return x, margin[:, 0] if margin.shape[1] == 1 else margin


def _cells(column: Any) -> Any:
    """Return a column's values. Iterating over a Series would widen 32-bit floats."""
    return np.asarray(column) if getattr(column, "dtype", None) == np.float32 else column
