"""Find a cell's category by what it means, whatever its type or spelling."""

import datetime
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

FEWEST_ROWS = 20  # With fewer, a column of new categories may be chance.
FEW_CATEGORIES = 12
FOREIGN_SHARE = 0.2
MOST_BESIDE_TRUTHS = 2  # Categories such as "unknown", in a column of yes and no.
EXAMPLES = 3  # In a message.

_TRUTH_PAIRS = ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"), ("0", "1")
_TRUTH = {no: False for no, _ in _TRUTH_PAIRS} | {yes: True for _, yes in _TRUTH_PAIRS}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)", re.ASCII)
_DATE = re.compile(r"(?P<day>\d{4}-\d\d-\d\d)([T ]00:00(:00(\.0+)?)?)?", re.ASCII)
_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\ufeff]")
_QUOTED_OR_WHOLE = re.compile(r"^'(.*)'$|^(-?\d+)\.0$")
# A name with a digit or a month in it belongs to a series, which later rows go on with.
_SERIES = re.compile(r"(?i)\d|^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")


class Unmatched(ValueError):
    """Its message goes on from the column's name."""


def tidied(text: str) -> str:
    """Return the text in one Unicode form, with single spaces, and without quotes or a ".0"."""
    normal = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    return _QUOTED_OR_WHOLE.sub(r"\1\2", " ".join(normal.split()))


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
    if is_number and value in (0, 1):
        return bool(value)
    return None


class Lookup:
    """One column's categories. With the `matching` "any case", case does not tell them apart."""

    def __init__(self, categories: Sequence[str], matching: str | None) -> None:
        self._categories = categories
        self._key = folded if matching == "any case" else tidied

    def code(self, value: Any) -> float:
        """Return the place of its category, or NaN if train has none that means the same."""
        if isinstance(value, str) and value in self._by_spelling:
            return self._by_spelling[value]
        if isinstance(value, list | dict | np.ndarray):
            raise Unmatched(f"holds a {type(value).__name__}. Write it as text")
        text = _as_text(value)
        code = self._by_key.get(self._key(text))
        equal_codes = self._by_value.get(_spelt_value(tidied(text)), [])
        # A typed number has lost its spelling, which is all that tells 1.1 from 1.10.
        is_told_by_spelling = code is not None and isinstance(value, str)
        if len(equal_codes) > 1 and not is_told_by_spelling:
            first = self._categories[equal_codes[0]]
            second = self._categories[equal_codes[1]]
            raise Unmatched(
                f'holds {text}, which may be train\'s "{first}" or "{second}". Give it as text, '
                "spelt as in train"
            )
        if code is not None:
            return code
        if equal_codes:
            return float(equal_codes[0])
        return self._by_truth.get(truth(value), math.nan)

    def check(self, unseen: Mapping[Any, int], filled: int) -> None:
        """Raise Unmatched if a column names its categories in another way than train does.

        `unseen` counts the cells that have no category, among the `filled` ones.
        """
        foreign = {cell: count for cell, count in unseen.items() if _kind(cell) not in self._kinds}
        # A word among train's numbers, such as "unknown", is just a new category.
        retyped = sum(count for cell, count in foreign.items() if _kind(cell) != "words")
        is_refused = retyped > FOREIGN_SHARE * filled

        is_all_unseen = filled >= FEWEST_ROWS and sum(unseen.values()) == filled
        if is_all_unseen and len(unseen) > 1:
            is_all_foreign = len(foreign) == len(unseen)
            is_refused = is_refused or is_all_foreign or self._may_be_renamed(len(unseen))
        if is_refused:
            raise Unmatched(
                f"holds {_examples(foreign or unseen)}, and train has categories like "
                f"{_examples(self._categories)}. Write it as train does, or empty its cells if "
                "they are all new"
            )

    def _may_be_renamed(self, new_names: int) -> bool:
        """Say whether so many names, all new, may be train's own categories in other words."""
        if new_names != len(self._categories) or new_names > FEW_CATEGORIES:
            return False
        return not all(map(_SERIES.search, self._categories))

    @cached_property
    def _by_spelling(self) -> dict[str, float]:
        return {name: float(code) for code, name in enumerate(self._categories)}

    @cached_property
    def _by_key(self) -> dict[str, float]:
        return {self._key(name): code for name, code in self._by_spelling.items()}

    @cached_property
    def _by_value(self) -> dict[Hashable, list[int]]:
        codes = defaultdict(list)
        for code, name in enumerate(self._categories):
            value = _spelt_value(tidied(name))
            if value is not None:
                codes[value].append(code)
        return codes

    @cached_property
    def _by_truth(self) -> dict[bool | None, float]:
        """The codes of no and yes, if train has one such pair and few other categories."""
        if len(self._categories) > 2 + MOST_BESIDE_TRUTHS:
            return {}
        codes = {folded(name): code for name, code in self._by_spelling.items()}
        pairs = [(no, yes) for no, yes in _TRUTH_PAIRS if no in codes and yes in codes]
        has_other_numbers = len(self._by_value) > 2
        if len(pairs) != 1 or has_other_numbers:
            return {}
        no, yes = pairs[0]
        return {False: codes[no], True: codes[yes]}

    @cached_property
    def _kinds(self) -> set[str]:
        return set(map(_kind, self._categories))


def _as_text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value, trim="-")
    return str(value)


def _spelt_value(text: str) -> Hashable:
    """Return the number or the day that the text spells, or else None."""
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    date = _DATE.fullmatch(text)
    return date["day"] if date else None


def _kind(value: Any) -> str:
    text = folded(_as_text(value))
    if text in ("false", "true"):
        return "booleans"
    if isinstance(value, datetime.date | np.datetime64) or _DATE.match(text):
        return "dates"
    return "numbers" if _NUMBER.fullmatch(text) else "words"


def _examples(cells: Iterable[Any]) -> str:
    return ", ".join(f'"{_as_text(cell)}"' for cell in islice(cells, EXAMPLES))
