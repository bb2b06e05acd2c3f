"""Fit a model's intervals, and their file.

Each half of the held-out rows is scored by a model of the other half's errors.
"""

import json
import math
from typing import Any

import numpy as np

from coord import boosters
from coord.boosters.probing import bare_regression
from coord.portable.intervals import Intervals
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


def save(intervals: Intervals) -> bytes:
    models: Any = intervals.models
    texts = [model.save().decode() for model in models]
    return json.dumps({"format": FORMAT} | vars(intervals) | {"models": texts}).encode()


def load(content: bytes) -> Intervals:
    fields = json.loads(content)
    require_format(fields.pop("format"), FORMAT, "A model's intervals")
    models = [boosters.load(DEFAULT_BOOSTER, text.encode()) for text in fields["models"]]
    return Intervals(**fields | {"models": models})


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
) -> tuple[boosters.Fitted, np.ndarray]:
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
    model = boosters.load(DEFAULT_BOOSTER, fit.fitted.save(best_round), threads)
    return model, model.predict(held.x)


def _thinned(scores: np.ndarray) -> list[float]:
    """Return the scores in rising order, or evenly spaced quantiles if there are too many."""
    if len(scores) > MOST_SCORES:
        kept = np.quantile(scores, np.arange(1, MOST_SCORES + 1) / (MOST_SCORES + 1))
    else:
        kept = np.sort(scores)
    return [float(f"{score:.6g}") for score in kept]
