"""What to predict without features: one value for all rows, or one offset from their margins."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coord import boosters
from coord.metrics import aims
from coord.metrics.scoring import Score, has_rule
from coord.portable import links
from coord.schema import Task, TrainingPlan
from coord.storage import Matrix

LEVELS = np.linspace(0.05, 0.95, 19)  # The quantiles to try, for a metric that may want any.
NEWTON_STEPS = 50
TINY = 1e-12


@dataclass(frozen=True)
class Baseline:
    """With no `link`, `value` is every row's prediction. With one, it is added to the margin."""

    value: np.ndarray  # A number, or one for each class.
    link: links.Link | None = None

    def predict(self, rows: Matrix) -> np.ndarray:
        """Return predictions in the form of `Model.raw`."""
        if self.link is None or rows.margin is None:
            return np.repeat(self.value[None], len(rows.y), axis=0)
        return links.applied(self.link, rows.margin + self.value)


def fit(plan: TrainingPlan, rows: Matrix, score: Score) -> Baseline:
    """Return the baseline that scores best on these rows."""
    if rows.margin is None:
        choices = [Baseline(np.asarray(value)) for value in _constants(plan, rows)]
    else:
        link = boosters.link_of(plan.training)
        offsets = _offsets(plan, rows, rows.margin, link)
        choices = [Baseline(np.asarray(offset), link) for offset in offsets]

    def loss(choice: Baseline) -> float:
        value = score(rows, choice.predict(rows))
        return plan.loss(value) if math.isfinite(value) else math.inf

    return min(choices, key=loss)


def centre(task: Task, rows: Matrix, classes: int) -> np.ndarray:
    """Return the mean label, or the share of each class."""
    truth = rows.y[:, None] == np.arange(classes) if task == "multiclass" else rows.y
    return np.asarray(np.average(truth, axis=0, weights=rows.weight))


def _constants(plan: TrainingPlan, rows: Matrix) -> Iterator[np.ndarray | float]:
    task, classes = plan.training.task, plan.training.data.classes
    mean = centre(task, rows, classes)
    yield mean
    if task == "binary" and has_rule(plan):  # Calling every row positive may be best.
        yield from (1.0, 0.0)
    if task == "multiclass" and has_rule(plan):
        yield np.eye(classes)[mean.argmax()]
    if task == "regression" and plan.metric not in ("rmse", "r2"):
        aim = aims.of(plan.metric)
        if aim:
            yield aim.best(rows.y, rows.weight)
        yield from np.quantile(rows.y, LEVELS)


def _offsets(
    plan: TrainingPlan, rows: Matrix, margin: np.ndarray, link: links.Link
) -> Iterator[np.ndarray | float]:
    """Yield the offsets worth trying. For an exposure, each is the logarithm of a rate."""
    if link in ("sigmoid", "softmax") and plan.training.data.classes:
        yield _for_classes(plan, rows, margin, link)
        return
    aim = aims.of(plan.metric)
    weight = np.ones(len(rows.y)) if rows.weight is None else rows.weight
    if link == "exp":
        exposure = np.exp(margin)
        power = aim.power if aim else 0
        rate = np.average(rows.y / exposure, weights=weight * exposure ** (2 - power))
        yield math.log(max(rate, TINY))
        residuals = np.log(np.maximum(rows.y, TINY)) - margin
    elif link == "expm1":
        residuals = np.log1p(np.maximum(rows.y, 0)) - margin
    else:
        residuals = rows.y - margin
    yield np.average(residuals, weights=weight)
    if aim and aim.kind == "quantile":
        yield aims.quantile(residuals, aim.level, weight)
    yield from np.quantile(residuals, LEVELS)
    yield 0.0


def _for_classes(
    plan: TrainingPlan, rows: Matrix, margin: np.ndarray, link: links.Link
) -> np.ndarray:
    """Return the offset with which each class is predicted as often as it occurs."""
    shares = centre(plan.training.task, rows, plan.training.data.classes)
    offset = np.zeros_like(shares)
    # Raising one of several classes lowers the others, so whole steps could overshoot.
    pace = 0.5 if link == "softmax" else 1
    for _ in range(NEWTON_STEPS):
        chances = links.applied(link, margin + offset)
        gap = shares - np.average(chances, axis=0, weights=rows.weight)
        slope = np.average(chances * (1 - chances), axis=0, weights=rows.weight)
        offset = offset + pace * np.clip(gap / (slope + TINY), -1, 1)
    return offset
