"""The errors that users see. Each says where, what and how to fix it."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_LONGEST_QUOTE = 80
_LETTERS_OR_DIGITS = re.compile(r"[^\W\d_]+|\d+")
_PASSWORD = re.compile(r"(?P<user>\w://[^\s:/@]*):\S*@")  # redis://user:PASSWORD@host
_TOKEN_AS_LOGIN = re.compile(r"(?P<scheme>https?://)[^\s:/@]+@")  # https://TOKEN@host
_QUERY_VALUE = re.compile(r"(?P<key>[?&][\w.-]+=)[^&\s\"']+")  # ?signature=VALUE


class CoordError(Exception):
    """Something in the set-up or the study went wrong. Commands print it without a traceback."""

    exit_status = 1


class InputError(CoordError):
    """A file, field or argument is wrong."""

    exit_status = 2


class NotEnoughMemory(InputError):
    """The input is right, and too large for this machine."""


class StudyFailed(CoordError):
    """The study ended in the state `failed`."""


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where` (a file or a field) in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{where}: {error}") from None


def quoted(value: object) -> str:
    """Return the value as JSON for a message, cut short if it is long."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    if len(text) <= _LONGEST_QUOTE:
        return text
    return text[: _LONGEST_QUOTE - 3] + "..."


def listed(values: Iterable[object], most: int = 12) -> str:
    """Return the first values, quoted and with commas, and how many more there are."""
    items = [quoted(value) for value in values]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """Return a sentence that offers what `word` misspells, or else `otherwise`, or all `known`."""
    names = list(dict.fromkeys(known))
    name = meant(word, names)
    if name is not None:
        return f"Did you mean {quoted(name)}?"
    return otherwise or f"Use one of {listed(names, 20)}."


def meant(word: str, known: Iterable[str]) -> str | None:
    """Return the known name that `word` is a slip for, if there is just one.

    A name that is merely like it may mean another thing, so it is not offered.
    """
    typed = _words(word)
    words_of = {name: _words(name) for name in known}
    # First those that differ only in letter case and separators.
    matches = [name for name, words in words_of.items() if "".join(words) == "".join(typed)]
    if not matches:
        matches = [name for name, words in words_of.items() if _has_one_slip(typed, words)]
    return matches[0] if len(matches) == 1 else None


def _words(name: str) -> list[str]:
    return _LETTERS_OR_DIGITS.findall(name.casefold()) or [name]


def _has_one_slip(typed: list[str], intended: list[str]) -> bool:
    """Tell whether two names differ in just one word, and there by a slip. Numbers never slip."""
    if len(typed) != len(intended):
        return False
    differing = [
        (left, right) for left, right in zip(typed, intended, strict=True) if left != right
    ]
    if len(differing) != 1:
        return False
    typed_word, intended_word = differing[0]
    if typed_word.isdecimal() or intended_word.isdecimal():
        return False
    return _is_slip(typed_word, intended_word, has_other_words=len(intended) > 1)


def _is_slip(typed: str, intended: str, has_other_words: bool) -> bool:
    start = _length_of_shared_start(typed, intended)
    end = _length_of_shared_start(typed[start:][::-1], intended[start:][::-1])
    # What lies between the start and the end that the two share.
    wrong = typed[start : len(typed) - end]
    right = intended[start : len(intended) - end]

    are_swapped = len(wrong) == 2 and wrong == right[::-1]
    if are_swapped:
        return True
    if start == 0:  # Another first letter makes another word, as smape is to mape.
        return False
    changed_letters = max(len(wrong), len(right))
    length = max(len(typed), len(intended))
    if changed_letters == 1:
        # In a short word, as in mse or map, any other change makes another word too.
        is_doubled = not right and wrong == typed[start - 1]
        is_skipped = not wrong and end > 0
        return length >= 5 or is_doubled or is_skipped
    if changed_letters == 2:
        shortest = 6 if has_other_words else 8
        return start >= 3 and length >= shortest
    return False


def _length_of_shared_start(first: str, second: str) -> int:
    length = 0
    for left, right in zip(first, second, strict=False):
        if left != right:
            break
        length += 1
    return length


def redacted(text: str) -> str:
    """Return the text without the passwords, tokens and query values of any URLs in it."""
    text = _PASSWORD.sub(r"\g<user>:***@", text)
    text = _TOKEN_AS_LOGIN.sub(r"\g<scheme>***@", text)
    return _QUERY_VALUE.sub(r"\g<key>***", text)
