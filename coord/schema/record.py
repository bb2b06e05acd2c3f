"""The base of everything that coord parses or stores."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from coord.errors import CoordError

Config = dict[str, Any]
Amounts = dict[str, float]  # By name: "CPU", "GPU" and any custom resource.


class Record(BaseModel):
    # Deferred: each process uses only a few of the models, and start-up time counts.
    model_config = ConfigDict(frozen=True, defer_build=True)


def if_set(empty: Any) -> Any:
    """A field that is left out while it is empty, so that a record without it keeps its form."""
    return Field(empty, exclude_if=lambda value: value == empty)


def require_format(found: object, known: int, what: str) -> None:
    if not isinstance(found, int) or not 1 <= found <= known:
        raise CoordError(
            f"{what} has format {found}, and this coord reads formats up to {known}. Upgrade coord."
        )
