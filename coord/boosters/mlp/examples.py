"""A job's rows, in the form in which a network learns from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from coord.boosters.mlp import inputs
from coord.boosters.mlp.portable import Inputs
from coord.portable import links
from coord.portable.links import Link
from coord.schema import Config, Training
from coord.storage import Matrix

LINKS: dict[str, Link] = {"regression": "identity", "binary": "sigmoid", "multiclass": "softmax"}
PRIOR_ROWS = 0.5  # For each class, so that one without rows has a finite logarithm.


@dataclass(frozen=True)
class Examples:
    train: Matrix
    valid: list[Matrix]
    inputs: Inputs
    link: Link
    outputs: int
    # A network learns a number as (label - margin - centre) / spread.
    centre: float = 0
    spread: float = 1
    origins: np.ndarray | float = 0  # Taken off train's features, so that 32 bits can hold them.

    @classmethod
    def of(cls, training: Training, params: Config, sets: list[Matrix]) -> Self:
        train, *valid = sets
        has_waves = params["frequency"] > 0
        chosen = inputs.fit(train.x, training.data.categorical, params["ramps"], has_waves)
        if training.task != "regression":
            outputs = training.data.classes if training.task == "multiclass" else 1
            return cls(train, valid, chosen, LINKS[training.task], outputs)
        residuals = train.y if train.margin is None else train.y - train.margin
        centre = np.average(residuals, weights=train.weight)
        spread = np.average(np.square(residuals - centre), weights=train.weight) ** 0.5
        return cls(train, valid, chosen, "identity", 1, float(centre), float(spread))

    def features(self, places: np.ndarray | slice) -> np.ndarray:
        """Return those of train's rows, as the table has them."""
        return np.asarray(self.train.x[places] + self.origins)

    @property
    def row_weights(self) -> np.ndarray:
        """Their mean is 1."""
        weight = self.train.weight
        return np.ones(len(self.train.y)) if weight is None else weight / weight.mean()

    @property
    def labels(self) -> np.ndarray:
        if self.link != "identity":
            return self.train.y
        margin = 0 if self.train.margin is None else self.train.margin
        return np.asarray((self.train.y - margin - self.centre) / (self.spread or 1))

    @property
    def offsets(self) -> np.ndarray | None:
        """What is added to the scores of classes, by row and output. `labels` has a number's."""
        if self.link == "identity" or self.train.margin is None:
            return None
        return self.train.margin.reshape(-1, self.outputs)

    @property
    def intercept(self) -> np.ndarray:
        """The scores of the best constant."""
        if self.link == "identity" or self.train.margin is not None:
            return np.zeros(self.outputs)
        sizes = np.bincount(self.train.y.astype(np.intp), self.row_weights, max(2, self.outputs))
        logs = np.log(sizes + PRIOR_ROWS)
        return np.asarray(np.diff(logs) if self.link == "sigmoid" else logs - logs.mean())

    def predictions(self, scores: np.ndarray, rows: Matrix) -> np.ndarray:
        """Turn a network's scores for those rows, as it learns them, into predictions."""
        raw = self.centre + self.spread * scores.astype(np.float64)
        if self.outputs == 1:
            raw = raw[:, 0]
        return links.applied(self.link, raw if rows.margin is None else raw + rows.margin)
