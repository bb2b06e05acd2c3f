"""The errors that users see. Each says where, what and how to fix it."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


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
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else text[:77] + "..."


def listed(values: Iterable[object], most: int = 12) -> str:
    items = [quoted(value) for value in values]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers what `word` misspells, or else `otherwise`, or else lists `known`."""
    if (name := meant(word, known := list(dict.fromkeys(known)))) is not None:
        return f"Did you mean {quoted(name)}?"
    return otherwise or f"Use one of {listed(known, 20)}."


def meant(word: str, known: Iterable[str]) -> str | None:
    """The one name that `word` is a slip for. One that is merely like it may mean another thing."""
    typed, names = _words(word), {name: _words(name) for name in known}
    same = [name for name, words in names.items() if "".join(words) == "".join(typed)]
    near = same or [name for name, words in names.items() if _has_one_slip(typed, words)]
    return near[0] if len(near) == 1 else None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", name.casefold()) or [name]


def _shared_start(one: str, other: str) -> int:
    size = min(len(one), len(other))
    return next((place for place in range(size) if one[place] != other[place]), size)


def _has_one_slip(typed: list[str], words: list[str]) -> bool:
    unlike = [pair for pair in zip(typed, words, strict=False) if pair[0] != pair[1]]
    if len(typed) != len(words) or len(unlike) != 1 or any(map(str.isdecimal, unlike[0])):
        return False
    start = _shared_start(*unlike[0])
    end = _shared_start(*(one[start:][::-1] for one in unlike[0]))
    wrong, right = (one[start : len(one) - end] for one in unlike[0])
    if len(wrong) == 2 and wrong == right[::-1]:
        return True
    if not start:  # As in smape, or min and max.
        return False
    size, longest = max(len(wrong), len(right)), max(map(len, unlike[0]))
    is_doubled = not right and wrong == unlike[0][0][start - 1]
    is_skipped = not wrong and end > 0
    if size == 1:  # In a short word, as in mse or map, another letter makes another word.
        return longest >= 5 or is_doubled or is_skipped
    return size == 2 and start >= 3 and (longest >= 8 or (len(words) > 1 and longest >= 6))


def redacted(text: str) -> str:
    """`text` without the passwords and query values of any URLs in it."""
    text = re.sub(r"(\w://[^\s:/@]*):\S*@", r"\1:***@", text)
    text = re.sub(r"(https?://)[^\s:/@]+@", r"\1***@", text)  # A token in place of a login.
    return re.sub(r"([?&][\w.-]+=)[^&\s\"']+", r"\1***", text)
