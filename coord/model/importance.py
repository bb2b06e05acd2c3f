"""How much a model leans on each feature."""

import numpy as np

from coord import boosters
from coord.portable.ensemble import Ensemble, Member
from coord.portable.features.linear import Linear
from coord.portable.features.network import Network

PROBES = 200  # Made-up rows, on which a member's start and its trees are compared.


def feature_shares(ensemble: Ensemble[boosters.Fitted], width: int) -> np.ndarray:
    """Return each feature's share of the gain of all splits, or zeros if nothing was learnt.

    A generated feature's share goes in equal parts to the features behind it.
    """
    total = np.zeros(width)
    for member in ensemble.members:
        # Shares, since two boosters' gains have different scales.
        shares = _as_shares(member.fitted.gains())
        if not member.expansion:
            total += member.weight * shares
            continue
        if member.expansion.start:
            shares = _with_start(member, member.expansion.start, shares)
        for share, sources in zip(shares, member.expansion.sources(), strict=True):
            total[sources.columns] += member.weight * share / max(1, len(sources.columns))
    return _as_shares(total)


def _with_start(
    member: Member[boosters.Fitted], start: Linear | Network, tree_shares: np.ndarray
) -> np.ndarray:
    """Return the shares of a member whose trees only correct a linear model or a network.

    Such trees may split on nothing but noise. So the start and the trees each count by how much
    they make the prediction vary, and the start's part goes to its columns by their own variance.
    """
    x = _probes(start.first if isinstance(start, Network) else start, len(tree_shares))
    margin = start.apply(x)
    typical_x = np.repeat(x[:1], PROBES, axis=0)
    typical_margin = np.repeat(np.median(margin, axis=0, keepdims=True), PROBES, axis=0)
    start_variance = member.fitted.predict(typical_x, member.rounds, margin).var(axis=0).sum()
    tree_variance = member.fitted.predict(x, member.rounds, typical_margin).var(axis=0).sum()
    terms = start.terms(x)[:, :, :-1]
    start_shares = _as_shares(terms.var(axis=0).sum(axis=0))
    return _as_shares(start_variance * start_shares + tree_variance * tree_shares)


def _probes(inputs: Linear, width: int) -> np.ndarray:
    """Draw rows whose columns are each spread about as a start found them in train."""
    generator = np.random.default_rng(0)
    x = np.zeros((PROBES, width))
    low, high, mean, deviation = inputs.scales
    numbers = generator.normal(mean, deviation, size=(PROBES, len(inputs.numbers)))
    x[:, inputs.numbers] = np.clip(numbers, low, high)
    columns, codes = inputs.indicators.T
    for column in np.unique(columns):
        x[:, column] = generator.choice(codes[columns == column], PROBES)
    return x


def _as_shares(amounts: np.ndarray) -> np.ndarray:
    return np.asarray(amounts / (amounts.sum() or 1))
