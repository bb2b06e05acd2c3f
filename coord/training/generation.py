"""Fit a member's generated features, on the rows that one fold trains on."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from coord.features import linear, sparse_linear
from coord.portable.features.expansion import Expansion
from coord.portable.features.linear import Linear
from coord.portable.features.lookups import Lookup
from coord.schema import Training
from coord.schema.recipes import Wanted
from coord.storage import Matrix
from coord.training import networks, starts
from coord.training.candidates import Candidates, with_columns

FOR_NETWORK = 100  # It sees this many of the table's columns, the most useful.
FOR_COMPONENTS = 2 * linear.COMPONENTS
# The subsets end at so many groups, for the size of the model's file; and at so many features or
# cells, for a job's time and memory.
MOST_SUBSET_GROUPS, MOST_SUBSET_FEATURES, MOST_SUBSET_CELLS = 300_000, 150, 6_000_000
FOLLOWING = 0.8  # The correlation with time, of a column that a timeless member does not see.


@dataclass(frozen=True)
class Expanded:
    expansion: Expansion  # It makes the same features for new rows.
    training: Training  # With the member's columns.
    rows: Matrix


class Generator:
    """Makes a member's features from `rows`. `Candidates` describes the arguments."""

    def __init__(
        self,
        training: Training,
        rows: Matrix,
        split: tuple[Matrix, Matrix],
        rankings: dict[str, Any],
        threads: int,
    ) -> None:
        self._candidates = Candidates(training, rows, split, rankings, threads)

    def expand(self, wanted: Wanted) -> Expanded:
        """Fit the wanted features, and return the rows with them."""
        candidates = self._candidates
        hidden = _following_time(candidates) if wanted.timeless else []
        if hidden:
            candidates = candidates.timeless(hidden)
        return _expand(candidates, wanted, hidden)


def _following_time(candidates: Candidates) -> list[int]:
    """Return the columns that rise or fall with time, unless all of them do."""
    rows = candidates.rows.take(candidates.pilot_rows)
    if rows.cluster is None or not np.ptp(rows.cluster):
        return []
    time = rows.cluster - rows.cluster.mean()
    x = np.nan_to_num(rows.x)
    x -= x.mean(axis=0)
    least_product = FOLLOWING * np.linalg.norm(time) * np.linalg.norm(x, axis=0)
    is_following = np.abs(time @ x) > least_product
    is_following[candidates.training.data.categorical] = False
    return [] if is_following.all() else np.flatnonzero(is_following).tolist()


def _expand(candidates: Candidates, wanted: Wanted, hidden: list[int]) -> Expanded:
    singles = candidates.singles() if wanted.means else []
    groupings = singles + candidates.crosses(wanted.crosses)
    fitted_lookups = [candidates.lookup(grouping) for grouping in groupings]
    fitted_lookups += _subset_means(candidates, wanted.subsets)
    replaced = [column for (column,) in singles if candidates.is_replaced_by_means(column)]
    unused = {*replaced, *hidden}
    kept = [column for column in range(candidates.rows.x.shape[1]) if column not in unused]
    grouped = (column for lookup, _ in fitted_lookups for column in lookup.columns.tolist())
    levels = {column: candidates.levels[column] for column in grouped}
    expansion = Expansion(
        np.array(kept, dtype=np.int64),
        candidates.chained(candidates.formulas(wanted.arithmetic), wanted.chains),
        levels,
        [lookup for lookup, _ in fitted_lookups],
        _projections(candidates, wanted),
    )
    x = expansion.columns(candidates.rows.x, [features for _, features in fitted_lookups])
    rows = replace(candidates.rows, x=x)
    categories = candidates.training.data.categorical
    categorical = [place for place, column in enumerate(kept) if column in categories]
    start = _start(candidates, wanted, rows, kept, categorical)
    if start is not None:
        expansion = replace(expansion, start=start)
        rows = replace(rows, margin=start.apply(x))
    return Expanded(expansion, with_columns(candidates.training, x.shape[1], categorical), rows)


def _subset_means(candidates: Candidates, count: int) -> list[tuple[Lookup, np.ndarray]]:
    """Return up to that many lookups of target means, each with the training rows' features."""
    most_features = min(MOST_SUBSET_FEATURES, MOST_SUBSET_CELLS // len(candidates.rows.y))
    fitted, groups, features = [], 0, 0
    for subset in islice(candidates.subsets(), count):
        lookup, with_counts = candidates.lookup(subset)
        fitted.append((replace(lookup, values=lookup.values[:, :-1]), with_counts[:, :-1]))
        groups += len(lookup.keys)
        features += with_counts.shape[1] - 1
        if groups >= MOST_SUBSET_GROUPS or features >= most_features:
            break
    return fitted


def _projections(candidates: Candidates, wanted: Wanted) -> list[Linear]:
    """Return the linear models whose outputs are features."""
    data = candidates.training.data
    projections = []
    if wanted.linear == "score":
        centred = candidates.centred
        projections.append(linear.regression(centred, data.categorical, data.classes))
    if wanted.linear in ("score", "components"):
        numbers = candidates.numbers[:FOR_COMPONENTS]
        projections.append(linear.components(candidates.rows, numbers))
    return projections


def _start(
    candidates: Candidates, wanted: Wanted, rows: Matrix, kept: list[int], categorical: list[int]
) -> starts.Start | None:
    """Fit the model that boosting starts from, if one is wanted, on the member's columns."""
    classes = candidates.training.data.classes
    if wanted.network:
        columns = _for_network(candidates, kept, rows.x.shape[1])
        fit = partial(networks.fit, columns=columns, categorical=categorical, classes=classes)
        return starts.fitted(candidates.training, rows, fit)
    if wanted.linear == "start" and rows.is_sparse:
        fit_sparse = partial(sparse_linear.regression, classes=classes)
        return starts.fitted(candidates.training, rows, fit_sparse)
    if wanted.linear == "start":
        regress = partial(linear.regression, categorical=categorical, classes=classes)
        return starts.fitted(candidates.training, rows, regress)
    return None


def _for_network(candidates: Candidates, kept: list[int], count: int) -> list[int]:
    """Return places among a member's columns: the table's most useful, and all generated."""
    useful = kept if len(kept) <= FOR_NETWORK else candidates.columns[:FOR_NETWORK]
    places = [place for place, column in enumerate(kept) if column in useful]
    return [*places, *range(len(kept), count)]
