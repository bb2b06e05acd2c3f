"""A kind trains on weights and labels of a usual size. This is the change of units that it gets."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from coord.boosters.kinds import Kind
from coord.errors import InputError
from coord.metrics import aims
from coord.portable import links
from coord.schema import Config, Training
from coord.schema.plan import Units
from coord.storage import Matrix


@dataclass(frozen=True)
class Scaling:
    """The kind gets `(label - centre) / scale`. A row's margin takes the centre's place."""

    weight: float = 1  # The rows' weights are divided by it.
    centre: float = 0
    scale: float = 1
    is_log: bool = False  # The raw scores, and any margin, are logarithms.
    rate: float = 1  # Its logarithm is added to such a margin, which takes an intercept's place.
    log_labels: bool = False  # It gets log(1 + label) instead, and a margin is on that scale.
    relative_to: float = 0  # If set, a row's weight is multiplied by this over |label|.

    @classmethod
    def of(cls, kind: Kind, params: Config, training: Training) -> Self:
        """Return what the kind's rows need for the study's metric and for their own size."""
        units = training.data.units
        objective = params.get("objective", kind.objectives.for_numbers)
        if training.log_labels and objective in kind.objectives.on_any_scale:
            return cls(weight=units.weight if units else 1, log_labels=True)
        scaling = cls._for_units(kind, objective, params, units) if units else cls()
        return replace(scaling, relative_to=training.relative_to)

    @classmethod
    def _for_units(cls, kind: Kind, objective: object, params: Config, units: Units) -> Self:
        """Change the units as far as the objective and the parameters keep their meaning."""
        if any(name in params for name in kind.parameters.from_label_origin):
            return cls(units.weight)
        in_label_units = {name for name in kind.parameters.in_label_units if params.get(name)}
        if objective in kind.objectives.on_log_scale:
            in_label_units.discard("max_delta_step")  # A step of a logarithm has no units.
            scale = 1 if in_label_units else units.size
            return cls(units.weight, scale=scale, is_log=True, rate=units.rate)
        if objective in kind.objectives.on_any_scale:
            scale = 1 if in_label_units else units.spread
            return cls(units.weight, units.centre, scale)
        if objective in kind.objectives.at_any_origin:
            return cls(units.weight, units.centre)
        return cls(units.weight)

    @property
    def moves_labels(self) -> bool:
        return self.log_labels or self.centre != 0 or self.scale != 1 or self.rate != 1

    @property
    def log_shift(self) -> float:
        """What is taken off a margin on a log scale."""
        return math.log(self.scale / self.rate)

    def rows(self, rows: Matrix) -> Matrix:
        """Return the user's rows in the kind's units."""
        if self.weight != 1 and rows.weight is not None:
            rows = replace(rows, weight=rows.weight / self.weight)
        # Planning sees only a sample of a large table, so its labels are checked here too.
        if self.relative_to:
            _require(rows.y != 0, rows.y, "mape needs labels other than 0")
            weight = self.relative_to * aims.relative_weights(rows.y, rows.weight)
            rows = replace(rows, weight=weight)
        if self.log_labels:
            _require(rows.y >= 0, rows.y, "rmsle needs labels of 0 or more")
            return replace(rows, y=np.log1p(rows.y))
        if not self.moves_labels:
            return rows
        y = (rows.y - self._offset(rows.margin)) / self.scale
        return replace(rows, y=y, margin=self.margin(rows.margin))

    def margin(self, margin: np.ndarray | None) -> np.ndarray | None:
        """Return the user's margin in the kind's units."""
        if margin is None or self.log_labels:
            return margin
        if self.is_log:
            return margin - self.log_shift
        return np.zeros_like(margin)  # It has been taken off the label.

    def restored(self, predictions: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
        """Return the kind's predictions in the user's units. `margin` is the user's."""
        predictions = predictions.astype(np.float64)
        if self.log_labels:
            return links.applied("expm1", predictions)
        return np.asarray(predictions * self.scale + self._offset(margin))

    def of_raw_scores(self, has_margin: bool) -> tuple[float, float]:
        """Return the factor and then the shift that put raw scores in the user's units."""
        if self.is_log:
            return 1, math.log(self.rate if has_margin else self.scale)
        shift = 0 if has_margin else self.centre
        return self.scale, shift

    def _offset(self, margin: np.ndarray | None) -> np.ndarray | float:
        return self.centre if margin is None or self.is_log else margin


def _require(is_allowed: np.ndarray, y: np.ndarray, wording: str) -> None:
    if not is_allowed.all():
        raise InputError(
            f"data.label: {wording}, and one is {y[~is_allowed][0]:g}. Remove those rows, or "
            "choose another metric."
        )
