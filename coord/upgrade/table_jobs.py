"""The order, progress and outcome of a table's job, as earlier releases wrote them."""

from typing import Any


def upgraded(name: str, document: dict[str, Any]) -> dict[str, Any]:
    """Return the document in format 2. In format 1, the outcome lacked the keys coord chose."""
    if document["format"] != 1:
        return document
    if name == "encoded":
        document = {"chosen": {}, **document}
    return {**document, "format": 2}
