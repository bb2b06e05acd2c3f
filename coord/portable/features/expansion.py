"""All that turns a table's encoded rows into one member's, and its file."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from . import arithmetic
from .linear import Linear, Sources
from .lookups import Codes, Lookup, OneRow, in_table
from .network import Network

FORMAT = 3

Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Expansion:
    """A member's columns: those of the table that it keeps, then formulas, lookups, projections."""

    kept: np.ndarray
    formulas: np.ndarray
    levels: dict[int, np.ndarray] = field(default_factory=dict)
    lookups: list[Lookup] = field(default_factory=list)
    projections: list[Linear] = field(default_factory=list)
    start: Linear | Network | None = None  # Of all those columns. Boosting starts from its scores.

    def apply(self, x: np.ndarray, margin: np.ndarray | None) -> tuple[np.ndarray, Any]:
        """Return the member's columns, and the margin that its booster starts from."""
        columns = self.columns(x)
        if self.start:
            margin = self.start.apply(columns)
        return columns, margin

    def columns(self, x: np.ndarray, looked_up: list[np.ndarray] | None = None) -> np.ndarray:
        """Return the member's columns. Rows that the lookups were fitted on bring `looked_up`."""
        if not isinstance(x, np.ndarray):  # A sparse table's member has only a start.
            return x
        blocks = [x.take(self.kept, 1)]
        if len(self.formulas):
            blocks.append(arithmetic.apply(self.formulas, x))
        blocks += self._look_up(x) if looked_up is None else looked_up
        for projection in self.projections:
            blocks.append(projection.apply(x).reshape(len(x), projection.outputs))
        return np.concatenate(blocks, axis=1)

    def _look_up(self, x: np.ndarray) -> list[np.ndarray]:
        if len(x) == 1 and self.lookups:
            return [self._one_row_lookups(x[0].tolist())]
        codes = Codes(self.levels, x)
        return [lookup.apply(codes) for lookup in self.lookups]

    @cached_property
    def _one_row_lookups(self) -> OneRow:
        return OneRow(self.levels, self.lookups)

    def sources(self) -> list[Sources]:
        """Return, for each of the member's columns, those of the table that it is made from."""
        inputs = [*self.kept[:, None], *arithmetic.inputs(self.formulas)]
        for lookup in self.lookups:
            inputs += [in_table(lookup.columns)] * lookup.values.shape[1]
        sources = [Sources(columns, np.full(len(columns), 1 / len(columns))) for columns in inputs]
        for projection in self.projections:
            sources += projection.sources()
        return sources

    def save(self) -> bytes:
        """Return NumPy's zip of its arrays, which have names like `lookups.0.keys`."""
        arrays: dict[str, Any] = {"format": FORMAT, "kept": self.kept, "formulas": self.formulas}
        for column, known in self.levels.items():
            arrays[f"levels.{column}"] = known
        arrays |= _as_arrays("lookups", self.lookups)
        arrays |= _as_arrays("projections", self.projections)
        if self.start:
            kind = "network" if isinstance(self.start, Network) else "start"
            arrays |= _as_arrays(kind, [self.start])
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        levels = {}
        for name, known in arrays.items():
            if name.startswith("levels."):
                levels[int(name.removeprefix("levels."))] = known
        starts = _from_arrays("start", Linear, arrays) + _from_arrays("network", Network, arrays)
        return cls(
            kept=arrays["kept"],
            formulas=arrays["formulas"],
            levels=levels,
            lookups=_from_arrays("lookups", Lookup, arrays),
            projections=_from_arrays("projections", Linear, arrays),
            start=starts[0] if starts else None,
        )


def read_arrays(content: bytes) -> Arrays:
    return dict(np.load(io.BytesIO(content), allow_pickle=False))


def _as_arrays(kind: str, records: Sequence[Any]) -> Arrays:
    arrays = {}
    for place, record in enumerate(records):
        for attribute in fields(record):
            arrays[f"{kind}.{place}.{attribute.name}"] = getattr(record, attribute.name)
    return arrays


def _from_arrays(kind: str, record_type: Any, arrays: Arrays) -> list[Any]:
    attributes = [attribute.name for attribute in fields(record_type)]
    stored = [name for name in arrays if name.startswith(f"{kind}.")]
    records = []
    for place in range(len(stored) // len(attributes)):
        values = [arrays[f"{kind}.{place}.{attribute}"] for attribute in attributes]
        records.append(record_type(*values))
    return records
