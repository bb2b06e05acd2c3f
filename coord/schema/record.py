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
    """Return a field that is left out while it is empty, so that a record keeps its hash."""
    return Field(empty, exclude_if=lambda value: value == empty)


def require_format(version: object, newest: int, what: str) -> None:
    """Refuse stored data whose version this coord does not know."""
    if not isinstance(version, int) or not 1 <= version <= newest:
        raise CoordError(
            f"{what} has format {version}, and this coord reads formats up to {newest}. "
            "Upgrade coord."
        )
