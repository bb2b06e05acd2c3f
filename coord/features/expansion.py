"""All that turns a table's encoded rows into one member's, and its file."""

import io
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from coord.features import arithmetic
from coord.features.linear import Linear
from coord.features.lookups import Codes, Lookup, OneRow
from coord.features.network import Network
from coord.schema import require_format

FORMAT = 2  # 1 has no network.


@dataclass(frozen=True)
class Expansion:
    """Its columns are the kept ones, then formulas, lookups and projections."""

    kept: np.ndarray
    formulas: np.ndarray
    levels: dict[int, np.ndarray] = field(default_factory=dict)
    lookups: list[Lookup] = field(default_factory=list)
    projections: list[Linear] = field(default_factory=list)
    start: Linear | Network | None = None  # Of all those columns. Boosting starts from its scores.

    def columns(self, x: np.ndarray, looked_up: list[np.ndarray] | None = None) -> np.ndarray:
        """Rows that the lookups were fitted on bring their own values for them."""
        if looked_up is None and len(x) == 1 and self.lookups:
            looked_up = [self._for_one_row(x[0].tolist())]
        elif looked_up is None:
            codes = Codes(self.levels, x)
            looked_up = [lookup.apply(codes) for lookup in self.lookups]
        projected = [one.apply(x).reshape(len(x), one.weights[0].size) for one in self.projections]
        formulas = [arithmetic.apply(self.formulas, x)] if len(self.formulas) else []
        return np.concatenate([x.take(self.kept, 1), *formulas, *looked_up, *projected], axis=1)

    @cached_property
    def _for_one_row(self) -> OneRow:
        return OneRow(self.levels, self.lookups)

    def apply(self, x: np.ndarray, margin: np.ndarray | None) -> tuple[np.ndarray, Any]:
        x = self.columns(x)
        return x, self.start.apply(x) if self.start else margin

    def sources(self) -> list[np.ndarray]:
        """For each of its columns, those of the table that it is made from."""
        found = [*self.kept[:, None], *self.formulas[:, 1:]]
        for lookup in self.lookups:
            found += [lookup.columns] * lookup.values.shape[1]
        for one in self.projections:
            found += [np.union1d(one.numbers, one.indicators[:, 0])] * one.weights[0].size
        return found

    def shares(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """As `sources`, with each one's share."""
        projected = [pair for one in self.projections for pair in one.shares()]
        others = self.sources()[: -len(projected) or None]
        return [(own, np.full(len(own), 1 / len(own))) for own in others] + projected

    def save(self) -> bytes:
        is_network = isinstance(self.start, Network)
        arrays: dict[str, Any] = {"format": 1 + is_network}
        arrays |= {"kept": self.kept, "formulas": self.formulas}
        arrays |= {f"levels.{column}": known for column, known in self.levels.items()}
        parts: Any = {"lookups": self.lookups, "projections": self.projections}
        parts["network" if is_network else "start"] = [self.start] if self.start else []
        for kind, each in parts.items():
            for place, one in enumerate(each):
                arrays |= {f"{kind}.{place}.{f.name}": getattr(one, f.name) for f in fields(one)}
        np.savez(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()


def load(content: bytes) -> Expansion:
    arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
    require_format(int(arrays["format"]), FORMAT, "A member's features")

    def parts(kind: str, build: Any) -> list[Any]:
        names = [one.name for one in fields(build)]
        count = sum(name.startswith(f"{kind}.") for name in arrays) // len(names)
        return [build(*(arrays[f"{kind}.{at}.{name}"] for name in names)) for at in range(count)]

    levels = {int(name[7:]): array for name, array in arrays.items() if name[:7] == "levels."}
    lists = parts("lookups", Lookup), parts("projections", Linear)
    start = parts("start", Linear) + parts("network", Network)
    return Expansion(arrays["kept"], arrays["formulas"], levels, *lists, *start)
