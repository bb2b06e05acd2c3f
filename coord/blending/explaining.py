"""What each column adds to a row's prediction: its members' SHAP values, on one scale."""

from collections.abc import Sequence

import numpy as np

from coord import boosters
from coord.blending import margins
from coord.blending.predictor import Component
from coord.features.expansion import Expansion
from coord.portable import decision, links
from coord.schema import Task
from coord.schema.events import Calibration

STEPS = 8  # Of the quadrature along the way from the base to a row's scores.


def explained(
    task: Task,
    components: Sequence[Component],
    calibration: Calibration | None,
    x: np.ndarray,
    margin: np.ndarray | None,
    predictions: np.ndarray,
    threshold: decision.Threshold = None,
) -> np.ndarray:
    """A column for each feature, then for each of the margin's, and last the base.

    A row adds up to its prediction; for two classes to its log-odds; and for several to the
    logarithm of the predicted one's probability.
    """
    parts = np.asarray(sum(one.weight * _of_member(task, one, x, margin) for one in components))
    if calibration:
        parts *= calibration.scale
        parts[:, :, -1] += (1 - calibration.scale) * np.array(calibration.centre)
    target = margins.of(task, predictions)
    if task != "multiclass":
        return _settled(parts[:, 0], target)
    rows, chosen = np.arange(len(x)), decision.chosen(predictions, threshold)
    base, rise = parts[:, :, -1], parts[:, :, :-1].sum(axis=2)
    # Raising another class's score lowers this one's logarithm by that class's probability.
    nodes, weights = np.polynomial.legendre.leggauss(STEPS)
    shares = (links.applied("softmax", base + (node + 1) / 2 * rise) for node in nodes)
    mean = np.tensordot(weights / 2, list(shares), 1)
    found = parts[rows, chosen] - np.einsum("nk,nkc->nc", mean, parts)
    found[:, -1] = np.log(links.applied("softmax", base)[rows, chosen])
    return _settled(found, target[rows, chosen])


def _of_member(task: Task, one: Component, x: np.ndarray, margin: np.ndarray | None) -> np.ndarray:
    """By row, output and column. For classes on the scale of raw scores, and else of the label."""
    anatomy, expansion = boosters.anatomy(one.booster), one.expansion
    own, head = expansion.columns(x) if expansion else x, anatomy.head(one.fitted)
    parts = anatomy.contributions(one.fitted, own) * head.share
    if expansion and expansion.start:
        parts += expansion.start.terms(own)
    elif margin is None:
        parts[:, :, -1] += head.intercept
    columns = [_on_sources(expansion, parts, x.shape[1]) if expansion else parts[:, :, :-1]]
    if margin is not None:
        columns.append(margin.reshape(len(x), -1, 1) * np.eye(parts.shape[1]))
    parts = head.steepness * np.concatenate([*columns, parts[:, :, -1:]], axis=2)
    if task in ("binary", "multiclass") or head.link == "identity":
        return parts
    # Each keeps its share of the way from the base to the prediction.
    base, rise = parts[:, 0, -1], parts[:, 0, :-1].sum(axis=1)
    rise = np.where(np.abs(rise) < 1e-7, 1e-7, rise)
    start = links.applied(head.link, base)
    parts *= ((links.applied(head.link, base + rise) - start) / rise)[:, None, None]
    parts[:, 0, -1] = start
    return parts


def _on_sources(expansion: Expansion, parts: np.ndarray, features: int) -> np.ndarray:
    found = np.zeros((*parts.shape[:2], features))
    for place, (columns, shares) in enumerate(expansion.shares()):
        found[:, :, columns] += parts[:, :, place, None] * shares
    return found


def _settled(parts: np.ndarray, target: np.ndarray) -> np.ndarray:
    """What is left over is shared out by size: rounding, or the bend in a mean of probabilities."""
    sizes = np.abs(parts)
    sizes[:, -1] = ~sizes[:, :-1].any(axis=1)
    return np.asarray(parts + (sizes.T * (target - parts.sum(axis=1)) / sizes.sum(axis=1)).T)
