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


class StudyFailed(CoordError):
    """The study ended in the state `failed`."""


@contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where` (a file or a field) in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def quoted(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= 80 else text[:77] + "..."


def listed(values: Iterable[object], most: int = 12) -> str:
    items = [quoted(value) for value in values]
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers the nearest of `known`, or else `otherwise`, or else lists them."""
    import difflib

    by_lower = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower, n=1)
    if close:
        return f"Did you mean {quoted(by_lower[close[0]])}?"
    return otherwise or f"Use one of {listed(by_lower.values(), 20)}."


def redacted(text: str) -> str:
    """`text` without the passwords and query values of any URLs in it."""
    text = re.sub(r"(\w://[^\s:/@]*):\S*@", r"\1:***@", text)
    return re.sub(r"([?&][\w.-]+=)[^&\s\"']+", r"\1***", text)
