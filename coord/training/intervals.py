"""Conformal intervals, scaled by a small model of how far off each row's prediction will be.

Each half of the held-out rows is scored by a model of the other half's errors.
"""

import json
import math
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from coord import boosters
from coord.boosters.probing import bare_regression
from coord.errors import InputError
from coord.schema import DEFAULT_BOOSTER, Training, require_format
from coord.storage import Matrix

FORMAT = 1
MOST_ROWS, MOST_COLUMNS, MOST_SCORES = 12_000, 40, 2000
FEWEST_ROWS = 100  # For a model of the errors. With fewer, all intervals have one width.
PARAMS = {
    "objective": "gamma",
    "learning_rate": 0.12,
    "num_leaves": 8,
    "min_data_in_leaf": 25,
    "max_bin": 63,
    "feature_fraction": 0.7,
    "max_cat_threshold": 8,
}
ROUNDS, PATIENCE = 150, 10
LEAST_ERROR = 1e-3  # Of the mean one. The gamma loss takes no zeros.
POWERS = 0.25, 0.5, 0.75, 1.0  # Of the expected error. A lower one trusts that model less.
USUAL_LEVEL = 0.9  # The power is chosen to make these intervals narrowest.
ROUNDING = 1e-9


@dataclass(frozen=True)
class Intervals:
    scores: list[float]  # Rising: held-out errors, each over its row's difficulty.
    models: list[str]  # Of the error, from `columns` and the prediction.
    columns: list[int]
    power: float  # A row's difficulty is its expected error to this power.
    floor: float | None  # 0, for a label that is never negative.

    def around(self, x: np.ndarray, predictions: np.ndarray, level: float) -> list[np.ndarray]:
        """Return the lower and the upper ends of intervals that hold that share of true values."""
        score = self._score_at(level)
        if not len(predictions):
            return [predictions, predictions]
        reach = score * self._difficulty(x, predictions)
        lower = predictions - reach
        upper = predictions + reach
        if self.floor is not None:
            lower = np.maximum(lower, np.minimum(predictions, self.floor))
            upper = np.maximum(upper, self.floor)
        return [lower, upper]

    def save(self) -> bytes:
        return json.dumps({"format": FORMAT} | asdict(self)).encode()

    def _score_at(self, level: float) -> float:
        count = len(self.scores)
        rank = math.ceil((count + 1) * level - ROUNDING)
        if rank > count:
            most = math.floor(1000 * count / (count + 1)) / 1000
            raise InputError(f"interval: too few rows were held out for {level}. Ask for {most}.")
        return self.scores[max(0, rank - 1)]

    def _difficulty(self, x: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        if not self.models:
            return np.ones(len(predictions))
        # With no columns, `x` is not read at all, and so may be of any form.
        features = [x[:, self.columns]] if self.columns else []
        inputs = np.column_stack([*features, predictions])
        log_errors = [np.log(model.predict(inputs)) for model in self._fitted]
        return np.asarray(np.exp(self.power * np.mean(log_errors, axis=0)))

    @cached_property
    def _fitted(self) -> list[boosters.Fitted]:
        return [boosters.load(DEFAULT_BOOSTER, model.encode()) for model in self.models]


def load(content: bytes) -> Intervals:
    fields = json.loads(content)
    require_format(fields.pop("format"), FORMAT, "A model's intervals")
    return Intervals(**fields)


def fit(rows: Matrix, predictions: np.ndarray, categorical: list[int], threads: int) -> Intervals:
    """Fit intervals to the errors of `predictions`, whose models did not train on `rows`."""
    floor = 0.0 if rows.y.min() >= 0 else None
    sample = _sample(rows)
    errors = np.abs(rows.y - predictions)[sample]
    if len(sample) < FEWEST_ROWS or not errors.any():
        return Intervals(_thinned(errors), models=[], columns=[], power=0, floor=floor)

    columns = _telling_columns(rows.x[sample], errors)
    inputs = np.column_stack([rows.x[:, columns][sample], predictions[sample]])
    category_places = [place for place, column in enumerate(columns) if column in categorical]
    training = bare_regression(len(inputs), inputs.shape[1], category_places)
    examples = Matrix(inputs, np.clip(errors / errors.mean(), LEAST_ERROR, None))
    middle = len(inputs) // 2
    first_half = examples.take(slice(middle))
    second_half = examples.take(slice(middle, None))
    first_model, first_expected = _error_model(training, second_half, first_half, threads)
    second_model, second_expected = _error_model(training, first_half, second_half, threads)
    expected = np.concatenate([first_expected, second_expected])

    power = min(POWERS, key=lambda power: _mean_width(errors, expected**power))
    scores = _thinned(errors / expected**power)
    return Intervals(scores, [first_model, second_model], columns, power, floor)


def _sample(rows: Matrix) -> np.ndarray:
    """Return the places of a random sample. A cluster's rows are together, and so in one half."""
    sample = np.random.default_rng(0).permutation(len(rows.y))[:MOST_ROWS]
    if rows.cluster is None:
        return sample
    cluster_places = np.random.default_rng(0).permutation(rows.units.max() + 1)[rows.units]
    return sample[np.argsort(cluster_places[sample], kind="stable")]


def _mean_width(errors: np.ndarray, difficulty: np.ndarray) -> float:
    return float(np.quantile(errors / difficulty, USUAL_LEVEL) * np.mean(difficulty))


def _telling_columns(x: np.ndarray, errors: np.ndarray) -> list[int]:
    """Return the columns that go most with the errors."""
    if x.shape[1] <= MOST_COLUMNS:
        return list(range(x.shape[1]))
    is_above_mean = (x > np.nan_to_num(x).mean(axis=0)).astype(np.float32)
    centred_ranks = errors.argsort().argsort() - (len(errors) - 1) / 2
    spread = is_above_mean.std(axis=0) + 1e-3  # A constant column has none.
    strength = np.abs(centred_ranks @ is_above_mean) / spread
    return sorted(np.argsort(-strength, kind="stable")[:MOST_COLUMNS].tolist())


def _error_model(
    training: Training, train: Matrix, held: Matrix, threads: int
) -> tuple[str, np.ndarray]:
    """Return a model of the errors in `train`, and the errors that it expects for `held`."""
    params = boosters.module(DEFAULT_BOOSTER).complete(training, PARAMS)
    binned = boosters.bin(DEFAULT_BOOSTER, training, params, [train, held], threads)
    fit = boosters.start(DEFAULT_BOOSTER, params, [binned], None, threads, seed=0)
    best_round = 1
    best_loss = math.inf
    for rounds in range(1, ROUNDS + 1):
        if not fit.step() or rounds > best_round + PATIENCE:
            break
        expected = fit.predict()[0]
        gamma_loss = float(np.mean(held.y / expected + np.log(expected)))
        if gamma_loss < best_loss:
            best_round = rounds
            best_loss = gamma_loss
    return fit.fitted.save(best_round).decode(), fit.fitted.predict(held.x, best_round)


def _thinned(scores: np.ndarray) -> list[float]:
    """Return the scores in rising order, or evenly spaced quantiles if there are too many."""
    if len(scores) > MOST_SCORES:
        kept = np.quantile(scores, np.arange(1, MOST_SCORES + 1) / (MOST_SCORES + 1))
    else:
        kept = np.sort(scores)
    return [float(f"{score:.6g}") for score in kept]
