"""What each feature adds to a row's prediction: the members' SHAP values, on one scale.

Contributions are arrays by row, output and column. The columns are the features, then those of the
margin, and last the base.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from . import averaging, decision, links
from .ensemble import Ensemble, Member
from .features.expansion import Expansion

PIECE_ROWS = 256
STEPS = 8  # Of the quadrature along the way from the base to a row's scores.
LEAST_RISE = 1e-7  # Of a raw score, for the slope of a link.


def by_column(
    task: str,
    ensemble: Ensemble[Any],
    sources: Sequence[str],
    x: np.ndarray,
    margin: np.ndarray | None,
    threshold: decision.Threshold,
) -> dict[str, np.ndarray]:
    """Return `base` and `contribution_<column>`. `sources` names each feature's and margin's.

    Each member's model has a `head`, and `contributions` to its raw scores, as `Headed` does.
    """

    def of_piece(start: int) -> np.ndarray:
        piece = slice(start, start + PIECE_ROWS)
        own_margin = None if margin is None else margin[piece]
        return _contributions(task, ensemble, x[piece], own_margin, threshold)

    with ThreadPoolExecutor(ensemble.threads) as pool:
        pieces = list(pool.map(of_piece, range(0, len(x), PIECE_ROWS)))
    parts = np.concatenate([np.empty((0, len(sources) + 1)), *pieces])
    reasons: dict[str, Any] = {"base": parts[:, -1]}
    for place, source in enumerate(sources):
        name = f"contribution_{source}"
        reasons[name] = reasons.get(name, 0) + parts[:, place]
    return reasons


def _contributions(
    task: str,
    ensemble: Ensemble[Any],
    x: np.ndarray,
    margin: np.ndarray | None,
    threshold: decision.Threshold,
) -> np.ndarray:
    """Return contributions by row and column.

    A row adds up to its prediction; for two classes to its log-odds; and for several to the
    logarithm of the predicted one's probability.
    """
    weighted = (member.weight * _of_member(task, member, x, margin) for member in ensemble.members)
    parts = np.asarray(sum(weighted)) * ensemble.scale
    parts[:, :, -1] += (1 - ensemble.scale) * np.array(ensemble.centre)

    predictions = ensemble.predict(x, margin)
    if task == "multiclass":
        chosen = decision.chosen(predictions, threshold)
        log_probabilities = averaging.to_margins("log", predictions)
        totals = log_probabilities[np.arange(len(x)), chosen]
        return _settled(_to_log_probability(parts, chosen), totals)
    if task == "binary":
        return _settled(parts[:, 0], averaging.to_margins("logit", predictions))
    return _settled(parts[:, 0], predictions)


def _of_member(
    task: str, member: Member[Any], x: np.ndarray, margin: np.ndarray | None
) -> np.ndarray:
    """Return its contributions: for classes on the scale of margins, and else of the label."""
    head, expansion = member.fitted.head, member.expansion
    if not member.fitted.contributions:
        raise ValueError(f"explain: only coord can explain this {member.booster} model. Use that.")
    member_x = expansion.columns(x) if expansion else x

    parts = member.fitted.contributions(member_x) * head.share
    if expansion and expansion.start:
        parts += expansion.start.terms(member_x)
    elif margin is None:
        parts[:, :, -1] += head.intercept

    blocks = [_on_sources(expansion, parts, x.shape[1]) if expansion else parts[:, :, :-1]]
    if margin is not None:
        outputs = parts.shape[1]
        blocks.append(margin.reshape(len(x), -1, 1) * np.eye(outputs))
    blocks.append(parts[:, :, -1:])
    parts = head.steepness * np.concatenate(blocks, axis=2)

    has_classes = task in ("binary", "multiclass")
    if has_classes and head.link == "identity":  # Its raw scores are probabilities.
        link: averaging.Link = "logit" if task == "binary" else "log"
        return _through(partial(averaging.to_margins, link), parts)
    if has_classes or head.link == "identity":
        return parts
    return _through(partial(links.applied, head.link), parts)


def _on_sources(expansion: Expansion, parts: np.ndarray, width: int) -> np.ndarray:
    """Share the contribution of each of a member's columns among the features behind it."""
    rows, outputs, _ = parts.shape
    by_feature = np.zeros((rows, outputs, width))
    for place, sources in enumerate(expansion.sources()):
        by_feature[:, :, sources.columns] += parts[:, :, place, None] * sources.shares
    return by_feature


def _through(curve: Callable[[np.ndarray], np.ndarray], parts: np.ndarray) -> np.ndarray:
    """Return contributions that each keep their share of the way from the base to the score."""
    base = parts[:, :, -1]
    rise = parts[:, :, :-1].sum(axis=2)
    rise = np.where(np.abs(rise) < LEAST_RISE, LEAST_RISE, rise)
    curved_base = curve(base)
    slope = (curve(base + rise) - curved_base) / rise
    curved = parts * slope[:, :, None]
    curved[:, :, -1] = curved_base
    return np.asarray(curved)


def _to_log_probability(parts: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Turn contributions to every class's score into those to the chosen class's log-probability.

    Raising another class's score lowers that logarithm by the other class's probability, which is
    averaged along the way from the base to the row's scores.
    """
    rows = np.arange(len(parts))
    base = parts[:, :, -1]
    rise = parts[:, :, :-1].sum(axis=2)
    nodes, weights = np.polynomial.legendre.leggauss(STEPS)  # From -1 to 1.
    along_the_way = [links.applied("softmax", base + (node + 1) / 2 * rise) for node in nodes]
    mean_probabilities = np.tensordot(weights / 2, along_the_way, 1)
    of_chosen = parts[rows, chosen] - np.einsum("nk,nkc->nc", mean_probabilities, parts)
    of_chosen[:, -1] = np.log(links.applied("softmax", base)[rows, chosen])
    return np.asarray(of_chosen)


def _settled(parts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Make each row add up to its total, by sharing out what is left over by size.

    That is rounding, or the bend in a mean of probabilities. The base takes it only in a row to
    which no column adds anything.
    """
    sizes = np.abs(parts)
    has_contributions = sizes[:, :-1].any(axis=1)
    sizes[:, -1] = np.where(has_contributions, 0, 1)
    left_over = totals - parts.sum(axis=1)
    return np.asarray(parts + sizes * left_over[:, None] / sizes.sum(axis=1, keepdims=True))
