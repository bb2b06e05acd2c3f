"""A booster trains on weights and labels of a usual size. All that leaves it is in the user's."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from coord.boosters.protocol import Fit, Fitted, Info, Model, Trainer
from coord.errors import InputError
from coord.metrics import aims
from coord.portable import links
from coord.schema import Config, Training
from coord.schema.plan import Units
from coord.storage import Matrix


@dataclass(frozen=True)
class Scaling:
    """The booster gets `(label - centre) / scale`. A margin takes the centre's place."""

    weight: float = 1
    centre: float = 0
    scale: float = 1
    is_log: bool = False  # The raw scores, and any margin, are logarithms.
    rate: float = 1  # Its logarithm is added to such a margin, which takes an intercept's place.
    log_labels: bool = False  # It gets log(1 + label) instead, and a margin is on that scale.
    relative_to: float = 0  # If set, a row's weight is multiplied by this over |label|.

    @classmethod
    def of(cls, info: Info, params: Config, training: Training) -> Self:
        """Return what the booster's rows need for the study's metric and for their own size."""
        units = training.data.units
        objective = params.get("objective", info.OBJECTIVES["regression"][0])
        if training.log_labels and objective in info.ON_ANY_SCALE:
            return cls(units.weight if units else 1, log_labels=True)
        return replace(cls._for_units(info, params, units), relative_to=training.relative_to)

    @classmethod
    def _for_units(cls, info: Info, params: Config, units: Units | None) -> Self:
        """Only as far as the objective and the parameters mean the same afterwards."""
        if not units:
            return cls()
        objective = params.get("objective", info.OBJECTIVES["regression"][0])
        if any(name in params for name in info.FIX_ORIGIN):
            return cls(units.weight)
        in_units = {name for name in info.FIX_SCALE if params.get(name)}
        if objective in info.ON_LOG_SCALE:
            in_units.discard("max_delta_step")  # A step of a logarithm has no units.
            return cls(units.weight, 0, 1 if in_units else units.size, True, units.rate)
        if objective in info.ON_ANY_SCALE:
            return cls(units.weight, units.centre, 1 if in_units else units.spread)
        return cls(units.weight, units.centre if objective in info.AT_ANY_ORIGIN else 0)

    @property
    def moves_labels(self) -> bool:
        return self.log_labels or (self.centre, self.scale, self.rate) != (0, 1, 1)

    def rows(self, rows: Matrix) -> Matrix:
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
        if margin is None or self.log_labels:
            return margin
        return margin - self.log_shift if self.is_log else np.zeros_like(margin)

    @property
    def log_shift(self) -> float:
        """What is taken off a margin on a log scale."""
        return math.log(self.scale / self.rate)

    def restored(self, predictions: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
        if self.log_labels:
            return links.applied("expm1", predictions.astype(np.float64))
        return np.asarray(predictions.astype(np.float64) * self.scale + self._offset(margin))

    def _offset(self, margin: np.ndarray | None) -> np.ndarray | float:
        return self.centre if margin is None or self.is_log else margin

    def of_raw_scores(self, has_margin: bool) -> tuple[float, float]:
        """The factor and then the shift that put a model's raw scores in the user's units."""
        if self.is_log:
            return 1, math.log(self.rate if has_margin else self.scale)
        return self.scale, 0 if has_margin else self.centre


def _require(is_allowed: np.ndarray, y: np.ndarray, wording: str) -> None:
    if not is_allowed.all():
        raise InputError(
            f"data.label: {wording}, and one is {y[~is_allowed][0]:g}. Remove those rows, or "
            "choose another metric."
        )


@dataclass(frozen=True)
class Converter:
    """Between a booster's own training and the user's units, for one job's rows."""

    trainer: Trainer
    scaling: Scaling
    margins: list[np.ndarray | None]  # Of train, and then of each validation set.

    def origin(self, model: Model) -> Model:
        """A saved model, as training goes on from it."""
        if not (model and self.scaling.moves_labels):
            return model
        if self.scaling.log_labels:
            return self.trainer.with_log_labels(model, False)
        factor, shift = self.scaling.of_raw_scores(self.margins[0] is not None)
        return self.trainer.rescaled(model, 1 / factor, -shift / factor)

    def fit(self, fit: Fit) -> Fit:
        return _Fit(fit, self) if self.scaling.moves_labels else fit

    def fitted(self, fitted: Fitted) -> Fitted:
        return _Fitted(fitted, self) if self.scaling.moves_labels else fitted


@dataclass(frozen=True)
class _Fitted:
    inner: Fitted
    how: Converter

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        scaling = self.how.scaling
        return scaling.restored(self.inner.predict(x, rounds, scaling.margin(margin)), margin)

    predict_in_bulk = predict

    def save(self, rounds: int | None = None) -> bytes:
        if self.how.scaling.log_labels:
            return self.how.trainer.with_log_labels(self.inner.save(rounds), True)
        change = self.how.scaling.of_raw_scores(self.how.margins[0] is not None)
        return self.how.trainer.rescaled(self.inner.save(rounds), *change)

    def gains(self) -> np.ndarray:
        return self.inner.gains()


@dataclass(frozen=True)
class _Fit:
    inner: Fit
    how: Converter

    @property
    def fitted(self) -> Fitted:
        return _Fitted(self.inner.fitted, self.how)

    def step(self) -> bool:
        return self.inner.step()

    def predict(self) -> list[np.ndarray]:
        return list(map(self.how.scaling.restored, self.inner.predict(), self.how.margins[1:]))
