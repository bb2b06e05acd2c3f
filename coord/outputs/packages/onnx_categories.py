"""Categories of text as ONNX operators.

A graph cannot fold case or trim text as `predict` does. It looks up the usual spellings of each
category, and fails on any other text that `predict` might take for one. The rest is unseen.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

import numpy as np

from coord.data.columns import Column
from coord.outputs.packages.onnx_graph import DOUBLE, Graph, Value
from coord.portable import categories, cells

MOST_LETTERS = 10_000  # In one pattern. ONNX Runtime cannot compile a much longer one.
_NOT_LISTED = -1.0
_SPACE = r"[\p{Z}\t-\r\x1c-\x1f\x{85}]"
# What `predict` may ignore at a cell's ends: padding, quotes, zeros, a full stop and midnight.
_BEFORE = rf"(?:{_SPACE}|['0])*"
_AFTER = rf"(?:{_SPACE}|['.]|\.0+|[T ]00:00(?::00)?)*"
_MIDNIGHT = r"(?i)[T ]00:00(:00(\.0+)?)?$"
_PADDING = rf"(?:{_SPACE}|')"
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?"
_COMBINING_ACCENTS = r"\x{300}-\x{36f}"
_BEYOND_ASCII = range(0x80, 0x20000)
_TRUTHS = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")


def codes(graph: Graph, column: Column, marks: list[str]) -> Value:
    """Return each cell's code, with NaN for a gap or an unseen category."""
    text = Value(column.name)
    listed = _listed_spellings(column, marks)
    code = graph.looked_up(text, list(listed), np.array(list(listed.values())), _NOT_LISTED)
    is_listed = graph("Not", graph("Equal", code, _NOT_LISTED))
    # A listed cell needs no search, and an empty one costs none.
    unlisted_text = graph("Where", is_listed, "", text)
    is_unseen = graph("Not", _may_be_known(graph, column, unlisted_text))
    is_clear = graph("Or", is_listed, is_unseen)
    problem = f"column {column.name!r} holds a category that is not spelt as in train"
    return graph.required(graph("Where", is_listed, code, np.nan), is_clear, problem)


def _listed_spellings(column: Column, marks: list[str]) -> dict[str, float]:
    """Return the code of each spelling. A later one takes the place of an earlier one."""
    exact = {name: float(code) for code, name in enumerate(column.categories or ())}
    other_cases = {}
    if column.matching == "any case":
        for name, code in exact.items():
            for spelling in name.lower(), name.upper(), name.title():
                if spelling.casefold() == name.casefold():
                    other_cases[spelling] = code
    usual_gaps = dict.fromkeys(cells.MISSING, np.nan)
    return other_cases | usual_gaps | exact | dict.fromkeys(marks, np.nan)


def _may_be_known(graph: Graph, column: Column, text: Value) -> Value:
    """Say for each cell whether `predict` might take it for one of the categories."""
    signs = [graph.matches(text, rf"(?s).*[{_rewritten_letters()}].*")]
    any_case = "(?i)" if column.matching else ""
    for alternatives in _in_groups(sorted(set(_patterns(column)))):
        signs.append(graph.matches(text, f"{any_case}{_BEFORE}(?:{alternatives}){_AFTER}"))
    names = map(categories.tidied, column.categories or [])
    numbers = {float(name) for name in names if re.fullmatch(_NUMBER, name, re.ASCII)}
    if numbers and column.matching:
        signs.append(graph.among(_as_number(graph, text), sorted(numbers)))
        padded = rf"{_PADDING}+{_NUMBER}{_PADDING}*|{_NUMBER}{_PADDING}+|{_NUMBER}\.0"
        signs.append(graph.matches(text, padded))
    return graph.folded("Or", signs)


def _as_number(graph: Graph, text: Value) -> Value:
    is_number = graph.matches(text, _NUMBER)
    number = graph("Cast", graph("Where", is_number, text, "0"), to=DOUBLE)
    without_minus_zero = graph("Add", number, 0.0)
    return graph("Where", is_number, without_minus_zero, np.nan)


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
    """Join the patterns as alternatives, into several if one would be too long."""
    group: list[str] = []
    size = 0
    for pattern in patterns:
        group.append(pattern)
        size += len(pattern)
        if size > MOST_LETTERS:
            yield "|".join(group)
            group = []
            size = 0
    if group:
        yield "|".join(group)


@cache
def _rewritten_letters() -> str:
    """List the letters that folding changes by more than their case, such as ligatures."""
    letters = [_COMBINING_ACCENTS]
    for letter in map(chr, _BEYOND_ASCII):
        folded = unicodedata.normalize("NFKC", letter).casefold()
        is_plain = folded == letter.lower() and len(folded) == 1
        if not is_plain and not letter.isspace() and letter not in "ßς":
            letters.append(letter)
    return "".join(letters)
