"""`coord.portable.ensemble` as ONNX operators, step for step."""

from collections import defaultdict
from typing import Any

import numpy as np

from coord import boosters
from coord.boosters.forests import Split, Tree
from coord.outputs.packages import onnx_features
from coord.outputs.packages.onnx_graph import ML, Graph, Value, tensor
from coord.portable import averaging, links
from coord.portable.averaging import LEAST_PROBABILITY
from coord.portable.ensemble import Ensemble, Member

# TreeEnsemble's modes of a split.
_AT_MOST = 0
_AMONG = 6
# Its attributes that are tensors. The others are lists of whole numbers.
_TENSOR_TYPES = {
    "leaf_weights": np.float64,
    "membership_values": np.float64,
    "nodes_modes": np.uint8,
    "nodes_splits": np.float64,
}
_NO_CATEGORY = -1  # A set of categories may not be empty.


def predictions(
    graph: Graph, ensemble: Ensemble[boosters.Fitted], x: Value, margin: Value | None, outputs: int
) -> Value:
    """Return what `Ensemble.predict` does, in `outputs` columns. Its members must be cut.

    ValueError names what a graph cannot hold.
    """
    weighted = []
    for member in ensemble.members:
        predicted = _member_predictions(graph, member, x, margin, outputs)
        margins = _to_margins(graph, ensemble.link, predicted)
        weighted.append(graph("Mul", margins, float(member.weight)))
    mean = graph.folded("Add", weighted)
    if ensemble.scale != 1:
        shift = (1 - ensemble.scale) * np.array(ensemble.centre, dtype=float)
        mean = graph("Add", graph("Mul", mean, float(ensemble.scale)), shift)
    return _to_predictions(graph, ensemble.link, mean)


def _to_margins(graph: Graph, link: averaging.Link, predicted: Value) -> Value:
    if link == "logit":
        bounded = graph.clipped(predicted, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        odds = graph("Div", bounded, graph("Sub", 1.0, bounded))
        return graph("Log", odds)
    if link == "log":
        return graph("Log", graph.clipped(predicted, LEAST_PROBABILITY, 1.0))
    return predicted


def _to_predictions(graph: Graph, link: averaging.Link, margins: Value) -> Value:
    if link == "logit":
        return _linked(graph, "sigmoid", margins)
    if link == "log":
        return _linked(graph, "softmax", margins)
    return margins


def _member_predictions(
    graph: Graph, member: Member[boosters.Fitted], x: Value, margin: Value | None, outputs: int
) -> Value:
    head = boosters.head(member.booster, member.fitted)
    if member.expansion:
        x, margin = onnx_features.expanded(graph, member.expansion, x, margin)
    start = np.array(head.intercept, dtype=float) if margin is None else margin
    raw = graph(
        "Add", graph("Mul", _raw_scores(graph, member, x, outputs), float(head.share)), start
    )
    return _linked(graph, head.link, graph("Mul", raw, float(head.steepness)))


def _raw_scores(graph: Graph, member: Member[boosters.Fitted], x: Value, outputs: int) -> Value:
    if boosters.kind(member.booster).has_graph:
        return Value(boosters.in_graph(member.booster, member.fitted, graph, x))
    attributes = _tree_attributes(list(boosters.trees(member.booster, member.fitted)))
    return graph("TreeEnsemble", x, domain=ML, n_targets=outputs, **attributes)


def _linked(graph: Graph, link: links.Link, raw: Value) -> Value:
    if link == "softmax":
        return graph("Softmax", raw, axis=1)
    if link == "sigmoid":
        odds_against = graph("Exp", graph("Neg", raw))
        return graph("Div", 1.0, graph("Add", 1.0, odds_against))
    if link == "softplus":
        return graph("Log", graph("Add", 1.0, graph("Exp", raw)))
    if link == "square":
        return graph("Mul", raw, graph("Abs", raw))
    if link == "expm1":
        return graph("Sub", graph("Exp", graph("Max", raw, 0.0)), 1.0)
    if link == "exp":
        return graph("Exp", raw)
    if link != "identity":
        raise ValueError(f"the link {link}. Choose another objective")
    return raw


def _tree_attributes(trees: list[Tree]) -> dict[str, Any]:
    """Return the trees as TreeEnsemble takes them: the splits and leaves of all, in flat lists."""
    attributes: dict[str, Any] = defaultdict(list)
    for tree in map(_with_a_split, trees):
        first_split = len(attributes["nodes_modes"])
        first_leaf = len(attributes["leaf_weights"])
        attributes["tree_roots"].append(first_split)
        attributes["leaf_weights"] += tree.leaves
        attributes["leaf_targetids"] += [tree.output] * len(tree.leaves)
        for split in tree.splits:
            _add_split(attributes, split, first_split, first_leaf)
    for name, dtype in _TENSOR_TYPES.items():
        if name in attributes:
            attributes[name] = tensor(np.array(attributes[name], dtype))
    return attributes


def _with_a_split(tree: Tree) -> Tree:
    """Return the tree with a split for its root, as ONNX needs. A lone leaf goes on both sides."""
    if tree.splits:
        return tree
    split = Split(feature=0, test=0.0, passed=~0, failed=~1, missing_passes=True)
    return Tree(tree.output, tree.leaves * 2, [split])


def _add_split(attributes: dict[str, Any], split: Split, first_split: int, first_leaf: int) -> None:
    attributes["nodes_featureids"].append(split.feature)
    attributes["nodes_missing_value_tracks_true"].append(int(split.missing_passes))
    if isinstance(split.test, list):
        attributes["nodes_modes"].append(_AMONG)
        attributes["nodes_splits"].append(0)
        attributes["membership_values"] += split.test or [_NO_CATEGORY]
        attributes["membership_values"].append(np.nan)  # It ends the set.
    else:
        attributes["nodes_modes"].append(_AT_MOST)
        attributes["nodes_splits"].append(split.test)
    for side, child in ("true", split.passed), ("false", split.failed):
        is_leaf = child < 0
        place = first_leaf + ~child if is_leaf else first_split + child
        attributes[f"nodes_{side}leafs"].append(int(is_leaf))
        attributes[f"nodes_{side}nodeids"].append(place)
