"""What planning asks of the loading of a table, beyond the study's `data` section."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wishes:
    prefers_folds: bool = False  # Where the study names no way to validate.
    dense_key: str | None = None  # A key of the study that needs a dense table in memory.
