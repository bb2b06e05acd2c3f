"""Encodings from releases that lacked some of today's fields.

An encoding's hash is part of its study's signature. So a field that is added here is left out
again when the encoding is written, and any other new field has a default that is left out too.
"""

from typing import Any


def upgraded(encoding: dict[str, Any]) -> dict[str, Any]:
    """Return the encoding with every field. An early one holds new rows to no unit or zone."""
    return {"is_strict": False, **encoding}


def upgraded_text(text: dict[str, Any]) -> dict[str, Any]:
    """Return a column of free text with every field. In an early one, a vowel sign ends a word."""
    return {"whole_words": False, **text}
