"""Conformal intervals, scaled by a small model of how far off each row's prediction will be.

Each half of the held-out rows is scored by a model of the other half's errors.
"""

import json
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coord import boosters
from coord.errors import InputError
from coord.schema import BOOSTERS, DataPlan, Training, require_format
from coord.storage import Matrix

FORMAT = 1
MOST_ROWS, MOST_COLUMNS, MOST_SCORES = 12_000, 40, 2000
FEWEST_ROWS = 100  # For a model of the errors. With fewer, all intervals have one width.
PARAMS = {"objective": "gamma", "learning_rate": 0.12, "num_leaves": 8, "min_data_in_leaf": 25}
PARAMS |= {"max_bin": 63, "feature_fraction": 0.7, "max_cat_threshold": 8}
ROUNDS, PATIENCE = 150, 10
POWERS = 0.25, 0.5, 0.75, 1.0  # Of the expected error. A lower one trusts that model less.
USUAL_LEVEL = 0.9


@dataclass(frozen=True)
class Intervals:
    scores: list[float]  # Rising: held-out errors, each over its row's difficulty.
    models: list[str]
    columns: list[int]
    power: float
    floor: float | None  # 0, for a label that is never negative.

    @cached_property
    def _fitted(self) -> list[boosters.Fitted]:
        return [boosters.load(BOOSTERS[0], model.encode()) for model in self.models]

    def around(self, x: np.ndarray, predictions: np.ndarray, level: float) -> list[np.ndarray]:
        """The lower ends, and the upper."""
        if (place := math.ceil((len(self.scores) + 1) * level - 1e-9)) > len(self.scores):
            most = math.floor(1000 * len(self.scores) / (len(self.scores) + 1)) / 1000
            raise InputError(f"interval: too few rows were held out for {level}. Ask for {most}.")
        if not len(predictions):
            return [predictions, predictions]
        x = x if self.columns else np.empty((len(predictions), 0))  # It may be sparse.
        seen = np.column_stack([x[:, self.columns], predictions])
        logs = [np.log(one.predict(seen)) for one in self._fitted] or [np.zeros(len(x))]
        reach = self.scores[max(0, place - 1)] * np.exp(self.power * np.mean(logs, axis=0))
        lower, upper = predictions - reach, predictions + reach
        if self.floor is not None:
            lower = np.maximum(lower, np.minimum(predictions, self.floor))
            upper = np.maximum(upper, self.floor)
        return [lower, upper]

    def save(self) -> bytes:
        keys = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return json.dumps({"format": FORMAT} | keys).encode()


def load(content: bytes) -> Intervals:
    raw = json.loads(content)
    require_format(raw.pop("format"), FORMAT, "A model's intervals")
    return Intervals(**raw)


def fit(rows: Matrix, predictions: np.ndarray, categorical: list[int], threads: int) -> Intervals:
    """`predictions` are by models that did not train on `rows`."""
    floor = 0.0 if rows.y.min() >= 0 else None
    sample = np.random.default_rng(0).permutation(len(rows.y))[:MOST_ROWS]
    if rows.cluster is not None:  # Then a cluster is in one half, or the other would learn it.
        places = np.random.default_rng(0).permutation(rows.units.max() + 1)[rows.units]
        sample = sample[np.argsort(places[sample], kind="stable")]
    errors = np.abs(rows.y - predictions)[sample]
    if len(sample) < FEWEST_ROWS or not errors.any():
        return Intervals(_thinned(errors), [], [], 0, floor)
    columns = _telling(rows.x[sample], errors)
    x = np.column_stack([rows.x[:, columns][sample], predictions[sample]])
    shape = {"rows": len(x), "features": x.shape[1], "classes": 0}
    places = [place for place, column in enumerate(columns) if column in categorical]
    data = DataPlan(encoding="", train="", valid=[], test=None, categorical=places, **shape)
    training = Training(data=data, task="regression", boosters={})
    every = Matrix(x, np.clip(errors / errors.mean(), 1e-3, None))
    halves = [every.take(slice(len(x) // 2)), every.take(slice(len(x) // 2, None))]
    (first, for_first), (second, for_second) = (
        _model(training, halves[1 - own], halves[own], threads) for own in (0, 1)
    )
    expected = np.concatenate([for_first, for_second])

    def width(power: float) -> float:
        return float(np.quantile(errors / expected**power, USUAL_LEVEL) * np.mean(expected**power))

    power = min(POWERS, key=width)
    return Intervals(_thinned(errors / expected**power), [first, second], columns, power, floor)


def _telling(x: np.ndarray, errors: np.ndarray) -> list[int]:
    """The columns that go most with the errors."""
    if x.shape[1] <= MOST_COLUMNS:
        return list(range(x.shape[1]))
    sides = (x > np.nan_to_num(x).mean(axis=0)).astype(np.float32)
    ranks = errors.argsort().argsort() - (len(errors) - 1) / 2
    strength = np.abs(ranks @ sides) / (sides.std(axis=0) + 1e-3)
    return sorted(np.argsort(-strength, kind="stable")[:MOST_COLUMNS].tolist())


def _model(training: Training, train: Matrix, held: Matrix, threads: int) -> tuple[str, np.ndarray]:
    """With what it expects for `held`."""
    params = boosters.module(name := BOOSTERS[0]).complete(training, PARAMS)
    binned = boosters.bin(name, training, params, [train, held], threads)
    fit, best, least = boosters.start(name, params, [binned], None, threads, 0), 1, math.inf
    for rounds in range(1, ROUNDS + 1):
        if not fit.step() or rounds > best + PATIENCE:
            break
        expected = fit.predict()[0]
        if (loss := float(np.mean(held.y / expected + np.log(expected)))) < least:
            best, least = rounds, loss
    return fit.fitted.save(best).decode(), fit.fitted.predict(held.x, best)


def _thinned(scores: np.ndarray) -> list[float]:
    levels = np.arange(1, MOST_SCORES + 1) / (MOST_SCORES + 1)
    kept = np.quantile(scores, levels) if len(scores) > MOST_SCORES else np.sort(scores)
    return [float(f"{score:.6g}") for score in kept]
