"""Choose and fit a member's generated features, on the rows that one fold trains on."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, islice
from typing import Any

import numpy as np

from coord import boosters
from coord.features import arithmetic, linear, lookups
from coord.features.expansion import Expansion
from coord.features.lookups import Codes
from coord.schema import BOOSTERS, Training
from coord.schema.recipes import Wanted
from coord.storage import Matrix
from coord.training import networks, starts

PILOT_ROWS, PILOT_TREES = 6000, 60
PILOT = {"learning_rate": 0.2, "feature_fraction": 0.4, "max_bin": 63, "min_data_in_leaf": 10}
# Candidates are made of this many of the most useful columns.
FOR_FORMULAS, FOR_PAIRS, FOR_TRIPLES, FOR_MEANS = 12, 9, 5, 16
FOR_NETWORK = 100
FOLLOWING = 0.8  # The correlation with time, of a column that a timeless member does not see.
FEW_LEVELS = 12  # A category with more is replaced by its target means.
ROWS_PER_LEVEL = 8  # A number with fewer rows to each value makes no group.
MOST_SINGLES = 0.7  # Nor does one with more than this share of its values in one row each.
INNER_FOLDS, FEWEST_INNER_FOLDS = 5, 3

Columns = tuple[int, ...]  # Whose values make a group.


@dataclass(frozen=True)
class Expanded:
    expansion: Expansion
    training: Training  # With the member's columns.
    rows: Matrix


def with_columns(training: Training, features: int, categorical: list[int]) -> Training:
    data = training.data.model_copy(update={"features": features, "categorical": categorical})
    return training.model_copy(update={"data": data})


class Generator:
    """Makes a member's features from `rows`.

    `split` is a fold's training rows and its held-out rows. Their features, and never their labels,
    show how new rows differ from known ones. `rankings` is what pilot models found for these rows,
    kept from one job to the next.
    """

    def __init__(
        self,
        training: Training,
        rows: Matrix,
        split: tuple[Matrix, Matrix],
        rankings: dict[str, Any],
        threads: int,
    ) -> None:
        self._training, self._rows, self._rankings = training, rows, rankings
        self._split = split
        self._threads, self._categorical = threads, training.data.categorical
        # Features that are made from the label must fit 32 bits too.
        self._centred = replace(rows, y=starts.target(training, rows.y))
        self._target = lookups.targets(self._centred, training.data.classes)
        size, rng = len(rows.y), np.random.default_rng(0)
        inner = rng.integers(INNER_FOLDS, size=size)
        if rows.cluster is not None:
            inner = rng.permutation(rows.units.max() + 1)[rows.units] % INNER_FOLDS
        if (
            rows.fold is not None
            and training.data.folds > FEWEST_INNER_FOLDS
            and rows.fold.min() >= 0
        ):
            inner = rows.fold
        self._inner = inner.astype(np.intp)
        is_ranking = rows.group is not None
        order = np.arange(size) if is_ranking else rng.permutation(size)
        self._sample = np.sort(order[:PILOT_ROWS])

    def expand(self, wanted: Wanted) -> Expanded:
        hidden = self._following_time() if wanted.timeless else []
        if not hidden:
            return self._expand(wanted, [])
        x = self._rows.x.copy()
        x[:, hidden] = 0  # Nothing is generated from a constant.
        rankings = self._rankings.setdefault("timeless", {})
        blind = Generator(
            self._training, replace(self._rows, x=x), self._split, rankings, self._threads
        )
        return blind._expand(wanted, hidden)

    def _following_time(self) -> list[int]:
        """The columns that rise or fall with the rows' stretches of time, unless all of them do."""
        rows = self._rows.take(self._sample)
        if rows.cluster is None or not np.ptp(rows.cluster):
            return []
        x, time = np.nan_to_num(rows.x), rows.cluster - rows.cluster.mean()
        x -= x.mean(axis=0)
        is_following = np.abs(time @ x) > FOLLOWING * np.linalg.norm(time) * np.linalg.norm(
            x, axis=0
        )
        is_following[self._categorical] = False
        return [] if is_following.all() else np.flatnonzero(is_following).tolist()

    def _expand(self, wanted: Wanted, hidden: list[int]) -> Expanded:
        rows, classes = self._rows, self._training.data.classes
        groupings = (self._singles() if wanted.means else []) + self._crosses(wanted.crosses)
        fitted = [self._lookup(columns) for columns in groupings]
        alone = (columns[0] for columns in groupings if len(columns) == 1)
        replaced = {c for c in alone if c in self._categorical and self._counts[c] > FEW_LEVELS}
        unused = {*replaced, *hidden}
        kept = [column for column in range(rows.x.shape[1]) if column not in unused]
        projections = []
        if wanted.linear == "score":
            projections.append(linear.regression(self._centred, self._categorical, classes))
        if wanted.linear in ("score", "components"):
            projections.append(linear.components(rows, self._numbers[: 2 * linear.COMPONENTS]))
        expansion = Expansion(
            np.array(kept, dtype=np.int64),
            self._formulas(wanted.arithmetic),
            {column: self._levels[column] for columns in groupings for column in columns},
            [lookup for lookup, _ in fitted],
            projections,
        )
        rows = replace(rows, x=expansion.columns(rows.x, [values for _, values in fitted]))
        categorical = [place for place, column in enumerate(kept) if column in self._categorical]
        if wanted.network:
            columns = self._for_network(kept, rows.x.shape[1])
            fit = partial(networks.fit, columns=columns, categorical=categorical, classes=classes)
            network = starts.fitted(self._training, rows, fit)
            expansion = replace(expansion, start=network)
            rows = replace(rows, margin=network.apply(rows.x))
        elif wanted.linear == "start":
            regress = partial(linear.regression, categorical=categorical, classes=classes)
            start = starts.fitted(self._training, rows, regress)
            expansion = replace(expansion, start=start)
            rows = replace(rows, margin=start.apply(rows.x))
        return Expanded(expansion, with_columns(self._training, rows.x.shape[1], categorical), rows)

    def _for_network(self, kept: list[int], count: int) -> list[int]:
        """Places among a member's `count` columns: the generated, and the most useful others."""
        useful = set(kept if len(kept) <= FOR_NETWORK else self._useful[:FOR_NETWORK])
        return [at for at in range(count) if at >= len(kept) or kept[at] in useful]

    def _gains(self, extra: list[np.ndarray]) -> np.ndarray:
        """Of the table's columns and then of the `extra` ones, in a small, fast model."""
        rows = self._rows.take(self._sample)
        rows = replace(rows, x=np.column_stack([rows.x, *extra]), fold=None)
        training = with_columns(self._training, rows.x.shape[1], self._categorical)
        params = boosters.module(name := BOOSTERS[0]).complete(training, PILOT)
        binned = boosters.bin(name, training, params, [rows], self._threads)
        fit = boosters.start(name, params, [binned], None, self._threads, 0)
        trees = training.round_trees
        for _ in range(max(3, PILOT_TREES // trees)):
            if not fit.step():
                break
        return fit.fitted.gains()

    @cached_property
    def _useful(self) -> list[int]:
        """The table's columns, the most useful first."""
        if "columns" not in self._rankings:
            self._rankings["columns"] = np.argsort(-self._gains([]), kind="stable").tolist()
        return self._rankings["columns"]

    @cached_property
    def _counts(self) -> dict[int, int]:
        """The distinct values of the columns that may be of use."""
        return {column: len(known) for column, known in self._levels.items()}

    @cached_property
    def _levels(self) -> dict[int, np.ndarray]:
        return lookups.levels(self._rows.x, set(self._useful[: 3 * FOR_MEANS]))

    @cached_property
    def _numbers(self) -> list[int]:
        numbers = (column for column in self._useful if column not in self._categorical)
        return [column for column in numbers if self._counts.get(column, 0) > 2]

    @cached_property
    def _keys(self) -> list[int]:
        """The columns whose values may make groups, the most useful first."""
        if "keys" not in self._rankings:
            repeating = filter(self._has_repeats, self._useful)
            recurring = (column for column in repeating if self._recurs((column,)))
            self._rankings["keys"] = list(islice(recurring, FOR_MEANS))
        return self._rankings["keys"]

    def _has_repeats(self, column: int) -> bool:
        """Say whether a column's values make groups.

        A lookup lists a number's values, so they must not be those of single rows, as an account
        number's are even where most rows have none. A category's are only codes.
        """
        count = self._counts.get(column, 0)
        if count < 2:
            return False
        if column in self._categorical:
            return True
        if count >= len(self._rows.y) / ROWS_PER_LEVEL:
            return False
        sizes = np.bincount(self._codes.keys((column,)))[:count]
        return bool(np.mean(sizes == 1) <= MOST_SINGLES)

    def _recurs(self, columns: Columns) -> bool:
        trained, held = self._split_codes
        return lookups.recurs(trained.keys(columns), held.keys(columns))

    @cached_property
    def _split_codes(self) -> list[Codes]:
        trained, held = self._split
        own = self._codes if trained is self._rows else Codes(self._levels, trained.x)
        return [own, Codes(self._levels, held.x)]

    @cached_property
    def _codes(self) -> Codes:
        return Codes(self._levels, self._rows.x)

    def _lookup(self, columns: Columns) -> tuple[lookups.Lookup, np.ndarray]:
        return lookups.fit(columns, self._rows, self._codes, self._target, self._inner)

    def _singles(self) -> list[Columns]:
        fewest = {column: 2 if column in self._categorical else FEW_LEVELS for column in self._keys}
        return [(column,) for column in self._keys if self._counts[column] > fewest[column]]

    def _crosses(self, count: int) -> list[Columns]:
        keys = self._keys if count else []
        crosses = [*combinations(keys[:FOR_PAIRS], 2), *combinations(keys[:FOR_TRIPLES], 3)]
        if len(crosses) > count and "crosses" not in self._rankings:
            extra = [self._lookup(columns)[1][self._sample] for columns in crosses]
            gains = self._gains(extra)[self._rows.x.shape[1] :].reshape(len(crosses), -1)
            self._rankings["crosses"] = np.argsort(-gains.sum(axis=1), kind="stable").tolist()
        if len(crosses) > count:
            crosses = [crosses[place] for place in self._rankings["crosses"]]
        return list(islice(filter(self._recurs, crosses), count))

    def _formulas(self, count: int) -> np.ndarray:
        formulas = arithmetic.candidates(self._numbers[:FOR_FORMULAS] if count else [])
        if len(formulas) <= count:
            return formulas
        if "formulas" not in self._rankings:
            gains = self._gains([arithmetic.apply(formulas, self._rows.x[self._sample])])
            ranked = np.argsort(-gains[self._rows.x.shape[1] :], kind="stable")
            self._rankings["formulas"] = ranked.tolist()
        return formulas[self._rankings["formulas"][:count]]
