"""Find a cell's category by what it means, whatever its type or spelling."""

import datetime
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

FEWEST_ROWS = 20  # With fewer, a column of new categories may be chance.
FEW_CATEGORIES = 12
FOREIGN_SHARE = 0.2

_PAIRS = ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1")
_TRUTH = {word: bool(place) for pair in _PAIRS for place, word in enumerate(pair)}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]00:00(:00(\.0+)?)?)?", re.ASCII)
_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\ufeff]")
_QUOTED_OR_WHOLE = re.compile(r"^'(.*)'$|^(-?\d+)\.0$")
# A name with a digit or a month in it belongs to a series, which later rows go on with.
_SERIES = re.compile(r"(?i)\d|^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")


class Unmatched(ValueError):
    """Its message goes on from the column's name."""


def tidied(text: str) -> str:
    """Return the text in one Unicode form, with single spaces, and without quotes or a ".0"."""
    spaced = " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).split())
    return _QUOTED_OR_WHOLE.sub(r"\1\2", spaced)


def folded(text: str) -> str:
    """Return it `tidied`, in one case, and without a final full stop."""
    # Turkish has a capital I with a dot, which folds to an i with a second one.
    lower = tidied(text).casefold().replace("i\u0307", "i")
    return lower.removesuffix(".") or lower


def truth(value: Any) -> bool | None:
    """Return what a boolean, a 0 or 1, or a word such as "yes" means. None for anything else."""
    if isinstance(value, str):
        return _TRUTH.get(folded(value))
    is_number = isinstance(value, int | float | Decimal | np.number | np.bool_)
    return bool(value) if is_number and value in (0, 1) else None


def _text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value, trim="-")
    return str(value)


def _value(text: str) -> Hashable:
    """Return the number or the day that it spells, or else None."""
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    return text[:10] if _DATE.fullmatch(text) else None


def _kind(value: Any) -> str:
    text = folded(_text(value))
    if text in _PAIRS[0]:
        return "booleans"
    if isinstance(value, datetime.date | np.datetime64) or _DATE.match(text):
        return "dates"
    return "numbers" if _NUMBER.fullmatch(text) else "words"


class Lookup:
    def __init__(self, categories: Sequence[str], matching: str | None) -> None:
        self._categories = categories
        self._key = folded if matching == "any case" else tidied

    def code(self, value: Any) -> float:
        """Return the place of its category, or NaN if train has none that means the same."""
        if isinstance(value, str) and value in self._by_spelling:
            return self._by_spelling[value]
        if isinstance(value, list | dict | np.ndarray):
            raise Unmatched(f"holds a {type(value).__name__}. Write it as text")
        text = _text(value)
        code = self._by_key.get(self._key(text))
        same = self._by_value.get(_value(tidied(text)), [])
        # A typed number has lost its spelling, which is all that tells 1.1 from 1.10.
        if len(same) > 1 and (code is None or not isinstance(value, str)):
            first, second = (self._categories[place] for place in same[:2])
            raise Unmatched(
                f'holds {text}, which may be train\'s "{first}" or "{second}". Give it as text, '
                "spelt as in train"
            )
        if code is not None:
            return code
        return float(same[0]) if same else self._by_truth.get(truth(value), math.nan)

    def check(self, unseen: Mapping[Any, int], filled: int) -> None:
        """Raise Unmatched if a column names its categories in another way than train does.

        `unseen` counts the cells that have no category, among the `filled` ones.
        """
        foreign = {cell: n for cell, n in unseen.items() if _kind(cell) not in self._kinds}
        is_lost = filled >= FEWEST_ROWS and sum(unseen.values()) == filled and len(unseen) > 1
        # A word among train's numbers, such as "unknown", is just a new category.
        typed = sum(count for cell, count in foreign.items() if _kind(cell) != "words")
        is_retyped = typed > FOREIGN_SHARE * filled or (is_lost and len(foreign) == len(unseen))
        is_renamed = is_lost and len(unseen) == len(self._categories) <= FEW_CATEGORIES
        is_renamed = is_renamed and not all(map(_SERIES.search, self._categories))
        if is_retyped or is_renamed:
            theirs = ", ".join(f'"{_text(cell)}"' for cell in list(foreign or unseen)[:3])
            ours = ", ".join(f'"{name}"' for name in self._categories[:3])
            raise Unmatched(
                f"holds {theirs}, and train has categories like {ours}. Write it as train does, "
                "or empty its cells if they are all new"
            )

    @cached_property
    def _by_spelling(self) -> dict[str, float]:
        return {name: float(code) for code, name in enumerate(self._categories)}

    @cached_property
    def _by_key(self) -> dict[str, float]:
        return {self._key(name): code for name, code in self._by_spelling.items()}

    @cached_property
    def _by_value(self) -> dict[Hashable, list[int]]:
        found = defaultdict(list)
        for code, name in enumerate(self._categories):
            found[_value(tidied(name))].append(code)
        found.pop(None, None)
        return found

    @cached_property
    def _by_truth(self) -> dict[bool | None, float]:
        """Return the codes of no and yes, if train has one pair and at most two others."""
        if len(self._categories) > 4:
            return {}
        codes = {folded(name): code for name, code in self._by_spelling.items()}
        pairs = [pair for pair in _PAIRS if set(pair) <= codes.keys()]
        if len(pairs) != 1 or len(self._by_value) > 2:
            return {}
        return {False: codes[pairs[0][0]], True: codes[pairs[0][1]]}

    @cached_property
    def _kinds(self) -> set[str]:
        return set(map(_kind, self._categories))
