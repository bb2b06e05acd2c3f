"""Categories of text as ONNX operators.

A graph cannot fold case or trim text as `predict` does. It looks up the usual spellings of each
category, and fails on any other text that `predict` might take for one. The rest is unseen.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, reduce

import numpy as np

from coord.data.columns import Column
from coord.outputs.packages.onnx_graph import DOUBLE, Graph, Value
from coord.portable import categories, values

MOST_LETTERS = 10_000  # In one pattern. ONNX Runtime cannot compile a much longer one.
_NOT_LISTED = -1.0
_SPACE = r"[\p{Z}\t-\r\x1c-\x1f\x{85}]"
# What `predict` may ignore at a cell's ends: padding, quotes, zeros, a full stop and midnight.
_BEFORE, _AFTER = rf"(?:{_SPACE}|['0])*", rf"(?:{_SPACE}|['.]|\.0+|[T ]00:00(?::00)?)*"
_MIDNIGHT = r"(?i)[T ]00:00(:00(\.0+)?)?$"
_PADDING = rf"(?:{_SPACE}|')"
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?"
_TRUTHS = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")


def codes(g: Graph, column: Column, marks: list[str]) -> Value:
    """Return each cell's code, with NaN for a gap or an unseen category."""
    text, listed = Value(column.name), _listed(column, marks)
    found = g.looked_up(text, list(listed), np.array(list(listed.values())), _NOT_LISTED)
    is_listed = g("Not", g("Equal", found, _NOT_LISTED))
    # A listed cell needs no search, and an empty one costs none.
    others = g("Where", is_listed, "", text)
    is_clear = g("Or", is_listed, g("Not", _may_be_known(g, column, others)))
    problem = f"column {column.name!r} holds a category that is not spelt as in train"
    return g.required(g("Where", is_listed, found, np.nan), is_clear, problem)


def _listed(column: Column, marks: list[str]) -> dict[str, float]:
    """Give the code of each spelling. A later one takes the place of an earlier one."""
    exact = {name: float(code) for code, name in enumerate(column.categories or ())}
    listed = {}
    if column.matching == "any case":
        for name, code in exact.items():
            for spelling in name.lower(), name.upper(), name.title():
                if spelling.casefold() == name.casefold():
                    listed[spelling] = code
    return listed | dict.fromkeys(values.MISSING, np.nan) | exact | dict.fromkeys(marks, np.nan)


def _may_be_known(g: Graph, column: Column, text: Value) -> Value:
    names = column.categories or []
    patterns = [rf"(?s).*[{_rewritten_letters()}].*"]
    any_case = "(?i)" if column.matching else ""
    for some in _in_groups(sorted(set(_patterns(column)))):
        patterns.append(f"{any_case}{_BEFORE}(?:{some}){_AFTER}")
    signs = [g.matches(text, pattern) for pattern in patterns]
    numbers = {
        float(name)
        for name in map(categories.tidied, names)
        if re.fullmatch(_NUMBER, name, re.ASCII)
    }
    if numbers and column.matching:
        signs.append(g.among(_as_number(g, text), sorted(numbers)))
        padded = rf"{_PADDING}+{_NUMBER}{_PADDING}*|{_NUMBER}{_PADDING}+|{_NUMBER}\.0"
        signs.append(g.matches(text, padded))
    return reduce(lambda one, other: g("Or", one, other), signs)


def _as_number(g: Graph, text: Value) -> Value:
    is_number = g.matches(text, _NUMBER)
    number = g("Cast", g("Where", is_number, text, "0"), to=DOUBLE)
    return g("Where", is_number, g("Add", number, 0.0), np.nan)


def _patterns(column: Column) -> Iterator[str]:
    """Yield a pattern for each category, without what `predict` ignores at its ends."""
    names = set(column.categories or ())
    if column.matching:
        names = {re.sub(_MIDNIGHT, "", categories.folded(name)) for name in names}
        if all(names.intersection(words) for words in _TRUTHS):
            names.update(*_TRUTHS)
    for name in names:
        for form in "NFC", "NFD":
            words = unicodedata.normalize(form, name).lstrip("' 0").rstrip("' .").split()
            pattern = f"{_SPACE}+".join(map(re.escape, words))
            yield pattern.replace("ss", "(?:ss|ß)")


def _in_groups(patterns: list[str]) -> Iterator[str]:
    group, size = list[str](), 0
    for pattern in patterns:
        group.append(pattern)
        size += len(pattern)
        if size > MOST_LETTERS:
            yield "|".join(group)
            group, size = [], 0
    if group:
        yield "|".join(group)


@cache
def _rewritten_letters() -> str:
    """List the letters that folding changes by more than their case, such as ligatures."""
    found = [r"\x{300}-\x{36f}"]
    for letter in map(chr, range(0x80, 0x20000)):
        folded = unicodedata.normalize("NFKC", letter).casefold()
        is_plain = folded == letter.lower() and len(folded) == 1
        if not is_plain and not letter.isspace() and letter not in "ßς":
            found.append(letter)
    return "".join(found)
