"""Encode Python's own values as a model's features, with no table around them.

Text must be in the plain spellings: numbers like -1234.5, and dates like 2024-12-31 18:00.
"""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import numpy as np

from coord.portable.words import Projection

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL", "?")
LARGEST = float(np.finfo(np.float32).max)
_NUMBER = re.compile(r"(?i)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].+)?")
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
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, str) and _DATE.fullmatch(value):
        value = datetime.datetime.fromisoformat(value)
    elif not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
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


def _part(days: float, part: str) -> float:
    at = _EPOCH + datetime.timedelta(seconds=(seconds := round(days * 86_400)))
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


def step(column: Mapping[str, Any], marks: Sequence[str], own: Step | None = None) -> Step:
    """For a column as model.json has it, and the values that mean "missing" in it."""
    cells, categories, part = column["cells"], column.get("categories"), column.get("part")
    origin, read = column.get("origin", 0), _READERS.get(cells, _number)
    convert = own or read
    if categories is not None:
        convert = _text_codes(categories) if cells == "text" else _value_codes(categories, read)
    gaps = {gap for gap in MISSING if gap not in (categories or ())} | set(marks)
    spelt, mark_of = (_DATE, _days) if cells == "date" else (_NUMBER, _number)
    marked = {mark_of(mark) for mark in marks if spelt.fullmatch(mark) and cells != "boolean"}
    is_plain = cells == "number" and categories is None and not marked

    def is_marked(value: Any) -> bool:
        is_readable = (
            spelt.fullmatch(value)
            if isinstance(value, str)
            else cells in ("number", "date", "text")
        )
        return bool(is_readable) and mark_of(value) in marked

    def encoded(value: Any) -> float:
        if is_plain and type(value) in (float, int) and -LARGEST < value < LARGEST:
            return float(value - origin)
        value = value.strip() if isinstance(value, str) else value
        try:
            if value in gaps if isinstance(value, str) else is_missing(value):
                return math.nan
            number = math.nan if marked and is_marked(value) else convert(value)
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            raise Unusual(
                f"column {column['name']!r} holds {value!r}, which is not a {cells}"
            ) from None
        return float((_part(number, part) if part and number == number else number) - origin)

    return encoded


def _aspects(stored: Mapping[str, Any]) -> Iterator[Step]:
    """For each feature of a free text in turn. They share the work."""
    project = lru_cache(1)(Projection(stored))
    for place in count():
        yield lambda value, place=place: project(_text(value))[place]  # type: ignore[misc]


class Encoder:
    def __init__(self, encoding: Mapping[str, Any]) -> None:
        """`encoding` is that key of model.json."""
        margins = [{"name": name, "cells": "number"} for name in encoding.get("margin", ())]
        self._features, self._steps = len(encoding["features"]), list[tuple[str, Step]]()
        self._fills = np.array([one.get("fill") for one in encoding["features"]], dtype=np.float64)
        aspects = {name: _aspects(stored) for name, stored in encoding.get("texts", {}).items()}
        for column in *encoding["features"], *margins:
            name = column["name"]
            marks = [*encoding.get("missing", ()), *encoding.get("missing_in", {}).get(name, ())]
            self._steps.append(
                (name, step(column, marks, next(aspects[name]) if name in aspects else None))
            )

    def rows(self, rows: Sequence[Mapping[str, Any]]) -> tuple[np.ndarray, np.ndarray | None]:
        """The features, and the margin if the model takes one."""
        try:
            found = [[encode(row[name]) for name, encode in self._steps] for row in rows]
        except KeyError as error:
            raise Unusual(f"a row lacks {error}. Give it every column that train has") from None
        return self._parted(np.array(found).reshape(len(rows), len(self._steps)))

    def table(self, table: Any) -> tuple[np.ndarray, np.ndarray | None]:
        """Likewise, for anything that gives a column by its name."""
        if absent := [name for name, _ in self._steps if name not in table]:
            raise Unusual(f"the table lacks {absent[0]!r}. Give it every column that train has")
        names = list(dict.fromkeys(name for name, _ in self._steps))
        cells = zip(*(table[name] for name in names), strict=True)
        return self.rows([dict(zip(names, row, strict=True)) for row in cells])

    def _parted(self, found: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        x = found[:, : self._features]
        x = np.where(np.isnan(x), self._fills, x)
        if found.shape[1] == self._features:
            return x, None
        if not (np.abs(margin := found[:, self._features :]) < LARGEST).all():
            raise Unusual("a margin is missing or infinite")
        return x, margin[:, 0] if margin.shape[1] == 1 else margin
