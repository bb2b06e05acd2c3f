"""Grow a forest with scikit-learn. A round is one tree."""

from typing import Any

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from coord.boosters.forest.examples import Examples
from coord.boosters.forest.models import FORMAT, Fitted, head_of
from coord.boosters.forest.parameters import MOST_SPLITS, tree_rows
from coord.schema import Config

Arrays = dict[str, np.ndarray]

BEYOND_CHANCE = 10  # A split on noise gains about as much as the impurity of one of its rows.


class Fit:
    def __init__(self, params: Config, examples: Examples, seed: int) -> None:
        self._params, self._examples = params, examples
        self._rng = np.random.default_rng(seed)
        # Of two classes, only the second has an output.
        self._voted = range(examples.classes) if examples.is_multiclass else range(1, 2)
        self._tree_rows = tree_rows(len(examples.labels), examples.classes)
        self._rounds = 0
        self._trees: list[Arrays] = []
        self._gains = np.zeros(examples.x.shape[1])
        self._votes = [np.zeros((len(x), len(self._voted))) for x in examples.valid]

    def step(self) -> bool:
        if self._rounds == self._params["trees"]:
            return False
        examples, rows = self._examples, self._drawn_rows()
        grown = ExtraTreeClassifier(
            max_features=float(self._params["feature_fraction_bynode"]),
            min_samples_leaf=self._params["min_data_in_leaf"],
            random_state=int(self._rng.integers(2**31)),
        ).fit(examples.x[rows], examples.labels[rows])
        nodes = grown.tree_
        shares = np.zeros((nodes.node_count, examples.classes), np.float32)
        shares[:, grown.classes_] = nodes.value[:, 0]
        shares = shares[:, self._voted]

        self._rounds += 1
        self._gains += _gains(nodes)
        trees = [self._tree_for(output, nodes, own) for output, own in enumerate(shares.T)]
        self._trees += trees
        splits = sum(len(tree["features"]) for tree in trees)
        if splits > MOST_SPLITS:
            self._tree_rows = self._tree_rows * MOST_SPLITS // splits
        for votes, x in zip(self._votes, examples.valid, strict=True):
            votes += shares[nodes.apply(x)]
        return True

    def predict(self) -> list[np.ndarray]:
        head = head_of(self._rounds, len(self._voted))
        chances = [head.share * votes + head.intercept for votes in self._votes]
        return chances if self._examples.is_multiclass else [own[:, 0] for own in chances]

    @property
    def fitted(self) -> Fitted:
        trees = self._trees
        arrays = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
        arrays |= {
            "format": np.array(FORMAT),
            "gains": self._gains.copy(),
            "has_shap": np.array(False),
            "width": np.array(len(self._gains)),
            "category_counts": np.zeros(len(arrays["features"]), np.int8),
            "categories": np.zeros(0, np.int8),
        }
        return Fitted(arrays)

    def _drawn_rows(self) -> np.ndarray:
        """Draw rows by their weights, which would change nothing in a leaf of one class."""
        count, weights = len(self._examples.labels), self._examples.weights
        if weights is None:
            return self._rng.choice(count, self._tree_rows, replace=False)
        return self._rng.choice(count, self._tree_rows, p=weights / weights.sum())

    def _tree_for(self, output: int, nodes: Any, shares: np.ndarray) -> Arrays:
        """Return a tree as the arrays of `Trees`. A branch without the class becomes one leaf."""
        is_split = (nodes.children_left >= 0) & (shares > 0)
        left, right = nodes.children_left[is_split], nodes.children_right[is_split]
        is_reached = np.zeros(nodes.node_count, bool)
        is_reached[0] = is_reached[left] = is_reached[right] = True
        is_leaf = is_reached & ~is_split
        places = np.where(is_split, np.cumsum(is_split) - 1, ~(np.cumsum(is_leaf) - 1))
        features, rows = nodes.feature[is_split], nodes.n_node_samples
        return {
            "outputs": np.array([output]),
            "sizes": np.array([len(features)]),
            "features": features.astype(np.int32),
            "thresholds": self._examples.ranks.thresholds(features, nodes.threshold[is_split]),
            "missing_passes": nodes.missing_go_to_left[is_split].astype(bool),
            "passed": places[left].astype(np.int16),  # That holds MOST_ROWS.
            "failed": places[right].astype(np.int16),
            "passed_shares": (rows[left] / rows[is_split]).astype(np.float32),
            "leaves": shares[is_leaf],
        }


def _gains(nodes: Any) -> np.ndarray:
    """Return each feature's gain in purity. A full tree also splits on noise, which is left out."""
    is_split = nodes.children_left >= 0
    impurities = nodes.impurity * nodes.n_node_samples
    left, right = nodes.children_left[is_split], nodes.children_right[is_split]
    gains = impurities[is_split] - impurities[left] - impurities[right]
    gains[gains < BEYOND_CHANCE * nodes.impurity[is_split]] = 0
    return np.bincount(nodes.feature[is_split], gains, nodes.n_features)
