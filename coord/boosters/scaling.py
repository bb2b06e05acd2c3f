"""A booster trains on weights and labels of a usual size. All that leaves it is in the user's."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from coord.boosters.protocol import Fit, Fitted, Info, Model, Trainer
from coord.schema import Config
from coord.schema.plan import Units
from coord.storage import Matrix


@dataclass(frozen=True)
class Scaling:
    """The booster gets `(label - centre) / scale`. A margin takes the centre's place."""

    weight: float = 1
    centre: float = 0
    scale: float = 1
    is_log: bool = False  # The raw scores, and any margin, are logarithms.

    @classmethod
    def of(cls, info: Info, params: Config, units: Units | None) -> Self:
        """Only as far as the objective and the parameters mean the same afterwards."""
        if not units:
            return cls()
        objective = params.get("objective", info.OBJECTIVES["regression"][0])
        if any(name in params for name in info.FIX_ORIGIN):
            return cls(units.weight)
        is_free = not any(params.get(name) for name in info.FIX_SCALE)
        if objective in info.ON_LOG_SCALE:
            return cls(units.weight, 0, units.size if is_free else 1, True)
        if objective in info.ON_ANY_SCALE:
            return cls(units.weight, units.centre, units.spread if is_free else 1)
        return cls(units.weight, units.centre if objective in info.AT_ANY_ORIGIN else 0)

    @property
    def moves_labels(self) -> bool:
        return (self.centre, self.scale) != (0, 1)

    def rows(self, rows: Matrix) -> Matrix:
        if self.weight != 1 and rows.weight is not None:
            rows = replace(rows, weight=rows.weight / self.weight)
        if not self.moves_labels:
            return rows
        y = (rows.y - self._offset(rows.margin)) / self.scale
        return replace(rows, y=y, margin=self.margin(rows.margin))

    def margin(self, margin: np.ndarray | None) -> np.ndarray | None:
        if margin is None:
            return None
        return margin - math.log(self.scale) if self.is_log else np.zeros_like(margin)

    def restored(self, predictions: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
        return np.asarray(predictions.astype(np.float64) * self.scale + self._offset(margin))

    def _offset(self, margin: np.ndarray | None) -> np.ndarray | float:
        return self.centre if margin is None or self.is_log else margin

    def of_raw_scores(self, has_margin: bool) -> tuple[float, float]:
        """The factor and then the shift that put a model's raw scores in the user's units."""
        if self.is_log:
            return 1, 0 if has_margin else math.log(self.scale)
        return self.scale, 0 if has_margin else self.centre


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
