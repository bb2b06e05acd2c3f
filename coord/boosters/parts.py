"""Take a trained model of any kind apart, for explanations and for packages."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from coord.boosters.folders import kind, module, part
from coord.boosters.forests import Head, Tree
from coord.boosters.protocol import Explaining, Fitted, Operators, Trees
from coord.errors import InputError
from coord.schema import BoosterName


def head(name: BoosterName, fitted: Fitted) -> Head:
    """Return how a model's raw scores become predictions."""
    return module(name).head(fitted)


def contributions(name: BoosterName, fitted: Fitted, x: np.ndarray) -> np.ndarray:
    """Return SHAP values of the raw scores, by row, output and feature. The base comes last."""
    if not kind(name).explains:
        raise InputError(
            f"explain: {name} cannot explain its predictions. Use the model's importances, or "
            f"take {name} out of model."
        )
    explaining: Explaining = part(name, "explaining")
    return explaining.contributions(fitted, x)


def trees(name: BoosterName, fitted: Fitted) -> Iterator[Tree]:
    """Yield a model's trees. ValueError names what a `Tree` cannot hold, and the fix."""
    if not kind(name).has_trees:
        content = kind(name).in_place_of_trees or f"a {name} model"
        raise ValueError(f"{content}. Use another model")
    forest: Trees = part(name, "trees")
    return forest.trees(fitted)


def in_graph(name: BoosterName, fitted: Fitted, graph: Any, x: str) -> str:
    """Add a model that has no trees to an ONNX graph, and return its raw scores for `x`."""
    operators: Operators = part(name, "graph")
    return operators.raw_scores(graph, fitted, x)
