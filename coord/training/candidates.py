"""Choose which features to generate. A small, fast pilot model ranks the candidates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, islice
from typing import Any

import numpy as np

from coord import boosters
from coord.features import arithmetic, lookups
from coord.portable.features.arithmetic import apply as apply_formulas
from coord.portable.features.lookups import Codes, Lookup
from coord.schema import DEFAULT_BOOSTER, Training
from coord.schema.recipes import MOST_MEANS
from coord.storage import Matrix
from coord.training import starts

PILOT = {
    "learning_rate": 0.2,
    "feature_fraction": 0.4,
    "max_bin": 24,
    "num_leaves": 16,
    "min_data_in_leaf": 10,
}
PILOT_ROWS = 6000
PILOT_TREES, FEWEST_PILOT_ROUNDS = 60, 3
# Candidates are made of this many of the most useful columns.
FOR_FORMULAS, FOR_PAIRS, FOR_TRIPLES = 12, 9, 5
FOR_CHAINS, CHAINED_FORMULAS = 8, 4  # A chain joins one of so many numbers to one of these.
FOR_SUBSETS, SMALLEST_SUBSET, LARGEST_SUBSET, SUBSET_DRAWS = 20, 2, 5, 300
CONSIDERED = 3 * MOST_MEANS  # Only of so many are the distinct values counted.
FEW_LEVELS = 12  # A category with more is replaced by its target means.
ROWS_PER_LEVEL = 8  # A number with fewer rows to each value makes no group.
MOST_SINGLES = 0.7  # Nor does one with more than this share of its values in one row each.
INNER_FOLDS, FEWEST_INNER_FOLDS = 5, 3

Grouping = tuple[int, ...]  # Columns whose values make a group.


def with_columns(training: Training, features: int, categorical: list[int]) -> Training:
    """Return the plan for rows that have other columns than the study's."""
    data = training.data.model_copy(update={"features": features, "categorical": categorical})
    return training.model_copy(update={"data": data})


@dataclass
class Candidates:
    """The features that can be made from `rows`, the most useful first."""

    training: Training
    rows: Matrix
    # A fold's training rows and its held-out rows. Their features, and never their labels, show
    # how new rows differ from known ones.
    split: tuple[Matrix, Matrix]
    rankings: dict[str, Any]  # What pilot models found for these rows, kept from job to job.
    threads: int

    def __post_init__(self) -> None:
        self._categorical = self.training.data.categorical
        # Features that are made from the label must fit 32 bits too.
        self.centred = replace(self.rows, y=starts.target(self.training, self.rows.y))
        self._target = lookups.targets(self.centred, self.training.data.classes)
        rng = np.random.default_rng(0)
        self._inner_folds = _inner_folds(self.training, self.rows, rng)
        size = len(self.rows.y)
        # A query's rows must stay together.
        order = np.arange(size) if self.rows.group is not None else rng.permutation(size)
        self.pilot_rows = np.sort(order[:PILOT_ROWS])

    def timeless(self, hidden: list[int]) -> "Candidates":
        """Return the candidates of a member that does not see those columns."""
        x = self.rows.x.copy()
        x[:, hidden] = 0  # Nothing is generated from a constant.
        rankings = self.rankings.setdefault("timeless", {})
        return replace(self, rows=replace(self.rows, x=x), rankings=rankings)

    @cached_property
    def columns(self) -> list[int]:
        """The table's columns."""
        if "columns" not in self.rankings:
            self.rankings["columns"] = _best_first(self._pilot_gains([]))
        return self.rankings["columns"]

    @cached_property
    def levels(self) -> dict[int, np.ndarray]:
        """The distinct values of the columns that may be of use, and the edges of their bins."""
        levels = lookups.levels(self.rows.x, set(self.columns[:CONSIDERED]))
        for column in self.columns[:FOR_SUBSETS]:
            if column not in self._categorical and len(levels[column]) > 1:
                levels[~column] = lookups.edges(self.rows.x[self.pilot_rows, column])
        return levels

    @cached_property
    def numbers(self) -> list[int]:
        """Those of these columns that are numbers, with more than two values."""
        numbers = (column for column in self.columns if column not in self._categorical)
        return [column for column in numbers if self._level_count(column) > 2]

    def formulas(self, count: int) -> np.ndarray:
        """Return up to that many formulas of two numbers."""
        formulas = arithmetic.of_pairs(self.numbers[:FOR_FORMULAS] if count else [])
        if len(formulas) <= count:
            return formulas
        if "formulas" not in self.rankings:
            values = apply_formulas(formulas, self.rows.x[self.pilot_rows])
            self.rankings["formulas"] = _best_first(self._gains_of_new([values]))
        return formulas[self.rankings["formulas"][:count]]

    def chained(self, formulas: np.ndarray, count: int) -> np.ndarray:
        """Return the formulas, and after them up to that many of three and of four numbers."""
        if not count:
            return formulas
        x = self.rows.x[self.pilot_rows]
        best = range(min(len(formulas), CHAINED_FORMULAS))
        for share in count // 2, count - count // 2:
            longer = arithmetic.going_on_from(best, self.numbers[:FOR_CHAINS])
            if not share or not len(longer):
                break
            key = f"chains after {formulas.tolist()}"
            if key not in self.rankings:
                # Beside the shorter formulas, a chain gains only by what its last column adds.
                values = apply_formulas(np.concatenate([formulas, longer]), x)
                self.rankings[key] = _best_first(self._gains_of_new([values])[len(formulas) :])
            chosen = longer[self.rankings[key][:share]]
            best = range(len(formulas), len(formulas) + min(len(chosen), CHAINED_FORMULAS))
            formulas = np.concatenate([formulas, chosen])
        return formulas

    def singles(self) -> list[Grouping]:
        """Return the single columns that have so many values that a tree gains from their means."""
        singles: list[Grouping] = []
        for column in self._keys:
            too_few = 2 if column in self._categorical else FEW_LEVELS
            if self._level_count(column) > too_few:
                singles.append((column,))
        return singles

    def crosses(self, count: int) -> list[Grouping]:
        """Return up to that many pairs and triples of columns."""
        if not count:
            return []
        pairs = combinations(self._keys[:FOR_PAIRS], 2)
        triples = combinations(self._keys[:FOR_TRIPLES], 3)
        crosses: list[Grouping] = [*pairs, *triples]
        if len(crosses) > count:
            crosses = [crosses[place] for place in self._ranking_of(crosses)]
        return list(islice(filter(self._recurs, crosses), count))

    def subsets(self) -> Iterator[Grouping]:
        """Yield different sets of a few columns, drawn at random with the useful ones favoured."""
        useful = [column for column in self.columns[:FOR_SUBSETS] if self._level_count(column) > 1]
        if len(useful) < SMALLEST_SUBSET:
            return
        columns = [column if column in self._categorical else ~column for column in useful]
        odds = 1 / np.sqrt(2 + np.arange(len(columns)))
        rng = np.random.default_rng(0)
        drawn: set[Grouping] = set()
        for _ in range(SUBSET_DRAWS):
            size = min(len(columns), int(rng.integers(SMALLEST_SUBSET, LARGEST_SUBSET + 1)))
            subset = tuple(sorted(rng.choice(columns, size, False, odds / odds.sum()).tolist()))
            is_new = subset not in drawn
            drawn.add(subset)
            if is_new and lookups.has_keys(subset, self.levels) and self._recurs(subset):
                yield subset

    def lookup(self, grouping: Grouping) -> tuple[Lookup, np.ndarray]:
        """Return the means and counts of those groups, and the training rows' features from it."""
        return lookups.fit(grouping, self.rows, self._codes, self._target, self._inner_folds)

    def is_replaced_by_means(self, column: int) -> bool:
        if self.training.data.parts:  # The means know only a sample, and the trees get more rows.
            return False
        return column in self._categorical and self._level_count(column) > FEW_LEVELS

    def _ranking_of(self, crosses: list[Grouping]) -> list[int]:
        if "crosses" not in self.rankings:
            features = [self.lookup(cross)[1][self.pilot_rows] for cross in crosses]
            gains = self._gains_of_new(features).reshape(len(crosses), -1).sum(axis=1)
            self.rankings["crosses"] = _best_first(gains)
        return self.rankings["crosses"]

    def _gains_of_new(self, features: list[np.ndarray]) -> np.ndarray:
        return self._pilot_gains(features)[self.rows.x.shape[1] :]

    def _pilot_gains(self, features: list[np.ndarray]) -> np.ndarray:
        """Return a pilot model's gains: for the table's columns, and then for those features."""
        rows = self.rows.take(self.pilot_rows)
        rows = replace(rows, x=np.column_stack([rows.x, *features]), fold=None)
        training = with_columns(self.training, rows.x.shape[1], self._categorical)
        params = boosters.module(DEFAULT_BOOSTER).complete(training, PILOT)
        binned = boosters.bin(DEFAULT_BOOSTER, training, params, [rows], self.threads)
        fit = boosters.start(DEFAULT_BOOSTER, params, [binned], None, self.threads, seed=0)
        for _ in range(max(FEWEST_PILOT_ROUNDS, PILOT_TREES // training.round_trees)):
            if not fit.step():
                break
        return fit.fitted.gains()

    def _level_count(self, column: int) -> int:
        return len(self.levels.get(column, ()))

    @cached_property
    def _keys(self) -> list[int]:
        """The columns whose values may make groups."""
        if "keys" not in self.rankings:
            repeating = filter(self._has_repeats, self.columns)
            recurring = (column for column in repeating if self._recurs((column,)))
            self.rankings["keys"] = list(islice(recurring, MOST_MEANS))
        return self.rankings["keys"]

    def _has_repeats(self, column: int) -> bool:
        """Return whether a column's values make groups.

        A lookup lists a number's values, so they must not be those of single rows, as an account
        number's are even where most rows have none. A category's are only codes.
        """
        count = self._level_count(column)
        if count < 2:
            return False
        if column in self._categorical:
            return True
        if count >= len(self.rows.y) / ROWS_PER_LEVEL:
            return False
        sizes = np.bincount(self._codes.keys((column,)))[:count]
        return bool(np.mean(sizes == 1) <= MOST_SINGLES)

    def _recurs(self, grouping: Grouping) -> bool:
        """Return whether held-out rows belong to groups that training rows have."""
        trained, held = self._split_codes
        return lookups.recurs(trained.keys(grouping), held.keys(grouping))

    @cached_property
    def _split_codes(self) -> tuple[Codes, Codes]:
        trained, held = self.split
        trained_codes = self._codes if trained is self.rows else Codes(self.levels, trained.x)
        return trained_codes, Codes(self.levels, held.x)

    @cached_property
    def _codes(self) -> Codes:
        return Codes(self.levels, self.rows.x)


def _inner_folds(training: Training, rows: Matrix, rng: np.random.Generator) -> np.ndarray:
    """Return a fold for each row. Its target means are taken from the other folds."""
    # Drawn even where they are not used, so that a seed gives the same pilot rows.
    folds = rng.integers(INNER_FOLDS, size=len(rows.y))
    if rows.cluster is not None:
        folds = rng.permutation(rows.units.max() + 1)[rows.units] % INNER_FOLDS
    if rows.fold is not None and training.data.folds > FEWEST_INNER_FOLDS and rows.fold.min() >= 0:
        folds = rows.fold
    return folds.astype(np.intp)


def _best_first(gains: np.ndarray) -> list[int]:
    return np.argsort(-gains, kind="stable").tolist()
