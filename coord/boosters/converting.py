"""Wrap a fit on rescaled labels, so that its predictions and its file are in the user's units."""

from dataclasses import dataclass

import numpy as np

from coord.boosters.protocol import Fit, Fitted, Model, Rescaling
from coord.boosters.scaling import Scaling


@dataclass(frozen=True)
class Converter:
    """Converts between a kind's units and the user's, for one job's rows."""

    rescaling: Rescaling
    scaling: Scaling
    margins: list[np.ndarray | None]  # The user's: of train, and then of each validation set.

    def fit(self, fit: Fit) -> Fit:
        """Return a fit that gives the user's units."""
        return _Fit(fit, self)

    def origin(self, model: Model) -> Model:
        """Return a saved model in the kind's units, for training to go on from."""
        if not model:
            return model
        if self.scaling.log_labels:
            return self.rescaling.with_log_labels(model, False)
        factor, shift = self._to_user_units()
        return self.rescaling.rescaled(model, 1 / factor, -shift / factor)

    def saved(self, content: bytes) -> bytes:
        """Return a saved model in the user's units."""
        if self.scaling.log_labels:
            return self.rescaling.with_log_labels(content, True)
        factor, shift = self._to_user_units()
        return self.rescaling.rescaled(content, factor, shift)

    def _to_user_units(self) -> tuple[float, float]:
        return self.scaling.of_raw_scores(has_margin=self.margins[0] is not None)


@dataclass(frozen=True)
class _Fitted:
    inner: Fitted
    converter: Converter

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        scaling = self.converter.scaling
        predictions = self.inner.predict(x, rounds, scaling.margin(margin))
        return scaling.restored(predictions, margin)

    def save(self, rounds: int | None = None) -> bytes:
        return self.converter.saved(self.inner.save(rounds))

    def gains(self) -> np.ndarray:
        return self.inner.gains()


@dataclass(frozen=True)
class _Fit:
    inner: Fit
    converter: Converter

    @property
    def fitted(self) -> Fitted:
        return _Fitted(self.inner.fitted, self.converter)

    def step(self) -> bool:
        return self.inner.step()

    def predict(self) -> list[np.ndarray]:
        restored = self.converter.scaling.restored
        sets = zip(self.inner.predict(), self.converter.margins[1:], strict=True)
        return [restored(predictions, margin) for predictions, margin in sets]
