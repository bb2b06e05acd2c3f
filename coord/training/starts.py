"""Fit the model that a member's boosting starts from, on the scale of the member's raw scores."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from coord import boosters
from coord.features.linear import Linear
from coord.features.network import Network
from coord.metrics import aims
from coord.schema import Training
from coord.storage import Matrix

Start = Linear | Network

NEWTON_STEPS = 8


def target(training: Training, y: np.ndarray) -> np.ndarray:
    """Return the labels as a model of squared error should see them: near zero, or as logs."""
    link = boosters.link_of(training)
    if link == "expm1":
        return np.asarray(np.log1p(y))
    if link == "exp" or (training.relative_to and y.min() > 0):
        floor = 0 if y.min() > 0 else y.mean() / 2 or 1
        return np.asarray(np.log(y + floor))
    return y - _centre(training)


def fitted(training: Training, rows: Matrix, fit: Callable[[Matrix], Start]) -> Start:
    """Return what `fit` learns from the rows, as raw scores of the study's objective."""
    link = boosters.link_of(training)
    if link == "exp":
        start = fit(replace(rows, y=target(training, rows.y)))
        return _moved(start, *_for_mean(start.apply(rows.x), rows))
    if link == "expm1":
        return fit(replace(rows, y=target(training, rows.y)))
    if training.relative_to:
        rows = replace(rows, weight=aims.relative_weights(rows.y, rows.weight))
    start = _moved(fit(replace(rows, y=rows.y - _centre(training))), 1, _centre(training))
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
    middle, mean = np.average(scores, weights=weight), np.average(rows.y, weights=weight)
    if not mean:
        return 1, 0
    centred, slope = scores - middle, 1.0
    wanted = np.average(centred, weights=weight * rows.y)
    for _ in range(NEWTON_STEPS):
        shares = weight * np.exp(slope * centred)
        found = np.average(centred, weights=shares)
        variance = np.average(np.square(centred - found), weights=shares)
        slope += float(np.clip((wanted - found) / (variance + 1e-12), -0.25, 0.25))
    level = np.log(mean / np.average(np.exp(slope * centred), weights=weight))
    return slope, float(level - slope * middle)


def _moved(start: Start, factor: float, shift: float) -> Start:
    """Return the start whose scores are multiplied by `factor`, and then moved by `shift`."""
    last = factor * (start.output if isinstance(start, Network) else start.weights)
    last[-1] += shift
    if isinstance(start, Network):
        return replace(start, output=last)
    return replace(start, weights=last)
