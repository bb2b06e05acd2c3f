"""Encode rows of Python's own values as a model's features, with no reader of tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import cells
from .categories import Lookup, Unmatched
from .cells import MISSING, Unusual
from .limits import LARGEST

__all__ = ["LARGEST", "MISSING", "Encoder", "Unusual"]

Encoded = tuple[np.ndarray, np.ndarray | None]  # The features, and the margin if there is one.


@dataclass(frozen=True)
class _CodedColumn:
    name: str
    place: int
    lookup: Lookup
    gaps: cells.Gaps


class Encoder:
    def __init__(self, encoding: Mapping[str, Any], decimal: str | None = None) -> None:
        """`encoding` is that key of model.json, and `decimal` the mark of train's whole table."""
        features = encoding["features"]
        margins = [{"name": name, "cells": "number"} for name in encoding.get("margin", ())]
        texts = {name: cells.FreeText(stored) for name, stored in encoding.get("texts", {}).items()}
        self._fills = np.array([feature.get("fill") for feature in features], dtype=np.float64)
        self._steps: list[tuple[str, cells.Read]] = []  # A column's name, and its encoder.
        self._checked: list[_CodedColumn] = []
        for place, column in enumerate([*features, *margins]):
            name = column["name"]
            if name in texts:
                read = texts[name].next_reader()
            else:
                read = cells.reader(column, encoding, decimal)
            self._steps.append((name, cells.feature_encoder(column, encoding, read)))
            if encoding.get("is_strict") and column.get("categories") is not None:
                lookup = Lookup(column["categories"], column.get("matching"))
                gaps = cells.Gaps(column, cells.marks_of(name, encoding))
                self._checked.append(_CodedColumn(name, place, lookup, gaps))

    def rows(self, rows: Sequence[Mapping[Any, Any]]) -> Encoded:
        """Encode a list of dicts."""
        if rows and not all(isinstance(name, str) for name in rows[0]):
            rows = [_with_text_keys(row) for row in rows]
        try:
            numbers = [encode(row[name]) for row in rows for name, encode in self._steps]
        except KeyError as error:
            raise Unusual(f"a row lacks {error}. Give it every column that train has") from None
        encoded = np.array(numbers).reshape(len(rows), len(self._steps))
        is_nan = np.isnan(encoded)
        if is_nan.any():
            self._check_unseen(rows, is_nan)
        return self._features(encoded), self._margin(encoded)

    def table(self, table: Any) -> Encoded:
        """Encode anything that gives a column by its name."""
        keys = _column_keys(table)
        key_by_name = {str(key): key for key in keys}
        names = list(dict.fromkeys(name for name, _ in self._steps))
        for name in names:
            if name not in key_by_name:
                raise Unusual(f"the table lacks {name!r}. Give it every column that train has")
        if len(key_by_name) < len(keys):
            raise Unusual("the table has two columns of one name. Rename one")
        columns = [_values_of(table[key_by_name[name]]) for name in names]
        rows = zip(*columns, strict=True)
        return self.rows([dict(zip(names, row, strict=True)) for row in rows])

    def _check_unseen(self, rows: Sequence[Mapping[str, Any]], is_nan: np.ndarray) -> None:
        """Refuse a column that names its categories in another way than train does."""
        for column in self._checked:
            uncoded_rows = np.flatnonzero(is_nan[:, column.place]).tolist()
            uncoded = [rows[row][column.name] for row in uncoded_rows]
            unseen = Counter(cell for cell in uncoded if cell not in column.gaps)
            if not unseen:
                continue
            filled = len(rows) - len(uncoded) + unseen.total()
            try:
                column.lookup.check(unseen, filled)
            except Unmatched as error:
                raise Unusual(f"column {column.name!r} {error}") from None

    def _features(self, encoded: np.ndarray) -> np.ndarray:
        x = encoded[:, : len(self._fills)]
        return np.where(np.isnan(x), self._fills, x)

    def _margin(self, encoded: np.ndarray) -> np.ndarray | None:
        if len(self._steps) == len(self._fills):
            return None
        margin = encoded[:, len(self._fills) :]
        if not (np.abs(margin) < LARGEST).all():
            raise Unusual("a margin is missing or infinite")
        return margin[:, 0] if margin.shape[1] == 1 else margin


def _with_text_keys(row: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(name): cell for name, cell in row.items()}


def _column_keys(table: Any) -> list[Any]:
    """Return those of an array of records, a DataFrame or a dict."""
    if hasattr(table, "dtype") and getattr(table.dtype, "names", None):
        return list(table.dtype.names)
    return list(getattr(table, "columns", table))


def _values_of(column: Any) -> Any:
    """Return a column's values. Iterating over a Series would widen 32-bit floats."""
    return np.asarray(column) if getattr(column, "dtype", None) == np.float32 else column
