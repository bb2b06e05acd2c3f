"""The base of everything that coord parses or stores."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from coord.errors import CoordError

Config = dict[str, Any]


class Record(BaseModel):
    # Deferred: each process uses only a few of the models, and start-up time counts.
    model_config = ConfigDict(frozen=True, defer_build=True)


def require_format(found: object, known: int, what: str) -> None:
    if not isinstance(found, int) or not 1 <= found <= known:
        raise CoordError(
            f"{what} has format {found}, and this coord reads formats up to {known}. Upgrade coord."
        )
