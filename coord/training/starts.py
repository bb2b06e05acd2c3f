"""Fit the model that a member's boosting starts from, on the scale of the member's raw scores."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from coord import boosters
from coord.metrics import aims
from coord.portable.features.linear import Linear
from coord.portable.features.network import Network
from coord.schema import Training
from coord.storage import Matrix

Start = Linear | Network

NEWTON_STEPS = 8
LARGEST_STEP = 0.25  # Of a slope.
LEAST_VARIANCE = 1e-12


def target(training: Training, y: np.ndarray) -> np.ndarray:
    """Return the labels as a model of squared error should see them: near zero, or as logs."""
    link = boosters.link_of(training)
    if link == "expm1":
        return np.asarray(np.log1p(y))
    if link == "exp" or (training.relative_to and y.min() > 0):
        floor = 0
        if y.min() <= 0:
            floor = y.mean() / 2 or 1
        return np.asarray(np.log(y + floor))
    return y - _centre(training)


def fitted(training: Training, rows: Matrix, fit: Callable[[Matrix], Start]) -> Start:
    """Return what `fit` learns from the rows, as raw scores of the study's objective."""
    link = boosters.link_of(training)
    if link == "exp":
        start = fit(replace(rows, y=target(training, rows.y)))
        slope, intercept = _for_mean(start.apply(rows.x), rows)
        return _moved(start, slope, intercept)
    if link == "expm1":
        return fit(replace(rows, y=target(training, rows.y)))
    if training.relative_to:
        rows = replace(rows, weight=aims.relative_weights(rows.y, rows.weight))
    centre = _centre(training)
    start = fit(replace(rows, y=rows.y - centre))
    start = _moved(start, 1, centre)
    name, params = training.choose({})
    aim = boosters.aim_of(name, params)
    if aim and aim.kind == "quantile":
        residuals = rows.y - start.apply(rows.x)
        return _moved(start, 1, aims.quantile(residuals, aim.level, rows.weight))
    return start


def _centre(training: Training) -> float:
    return training.data.units.centre if training.data.units else 0


def _for_mean(scores: np.ndarray, rows: Matrix) -> tuple[float, float]:
    """Return the slope and intercept of a Poisson regression of the labels on the scores.

    A model of logarithms is too low for the mean, and too flat where a floor was added.
    """
    weight = np.ones(len(scores)) if rows.weight is None else rows.weight
    mean_label = np.average(rows.y, weights=weight)
    if not mean_label:
        return 1, 0
    mean_score = np.average(scores, weights=weight)
    centred = scores - mean_score
    # At the best slope, the scores' mean is the same by the labels and by the predictions.
    by_labels = np.average(centred, weights=weight * rows.y)
    slope = 1.0
    for _ in range(NEWTON_STEPS):
        shares = weight * np.exp(slope * centred)
        by_predictions = np.average(centred, weights=shares)
        variance = np.average(np.square(centred - by_predictions), weights=shares)
        step = (by_labels - by_predictions) / (variance + LEAST_VARIANCE)
        slope += float(np.clip(step, -LARGEST_STEP, LARGEST_STEP))
    level = np.log(mean_label / np.average(np.exp(slope * centred), weights=weight))
    return slope, float(level - slope * mean_score)


def _moved(start: Start, factor: float, shift: float) -> Start:
    """Return the start whose scores are multiplied by `factor`, and then moved by `shift`."""
    last = factor * (start.output if isinstance(start, Network) else start.weights)
    last[-1] += shift
    if isinstance(start, Network):
        return replace(start, output=last)
    return replace(start, weights=last)
