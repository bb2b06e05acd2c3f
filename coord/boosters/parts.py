"""Take a trained model of any kind apart, for the engine, for explanations and for packages."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coord.boosters.folders import kind, module, part
from coord.boosters.folds import Folded
from coord.boosters.protocol import Explaining, Fitted, HasTrees, Operators
from coord.errors import InputError
from coord.portable.ensemble import Member
from coord.portable.forest.engine import Forest
from coord.portable.forest.trees import Trees
from coord.portable.heads import Head, Headed
from coord.schema import BoosterName

LINK_TOLERANCE = 1e-2  # Another link is off by far more, and sums of 32 bits by far less.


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


def trees(name: BoosterName, fitted: Fitted, rounds: int | None = None) -> Trees:
    """Return a model's trees. ValueError names what `Trees` cannot hold, and the fix."""
    if not kind(name).has_trees:
        raise ValueError(f"a {name} model. Use another model")
    reader: HasTrees = part(name, "trees")
    return reader.trees(fitted, rounds)


def trees_for_engine(member: Member[Fitted]) -> Trees | None:
    """Return a member's trees, unless only its own library can predict with it."""
    if isinstance(member.fitted, Folded):
        return None
    try:
        return trees(member.booster, member.fitted, member.rounds)
    except ValueError:
        return None


def compiled(member: Member[Fitted]) -> Member[Any]:
    """Return a member that predicts the same for dense rows, in the engine if that can hold it."""
    own_trees = trees_for_engine(member)
    if own_trees is None:
        return member
    forest = Forest(own_trees)
    in_engine: Any = Headed(forest, head(member.booster, member.fitted), forest.contributions)
    # A user's `params` may name an objective whose link coord does not know.
    row = np.zeros((1, int(own_trees.width)))
    expected = member.fitted.predict(row, member.rounds)
    if not np.allclose(in_engine.predict(row), expected, rtol=LINK_TOLERANCE, atol=0):
        return member
    return replace(member, fitted=in_engine, rounds=None)


@dataclass(frozen=True)
class Explained:
    """A model that its own library predicts with, and explains."""

    name: BoosterName
    fitted: Fitted
    head: Head

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        return self.fitted.predict(x, rounds, margin)

    def contributions(self, x: np.ndarray) -> np.ndarray:
        return contributions(self.name, self.fitted, x)


def explained(member: Member[Any]) -> Member[Any]:
    """Return a compiled member as `portable.explaining` takes it."""
    if isinstance(member.fitted, Headed):
        return member
    name, fitted = member.booster, member.fitted
    if member.rounds is not None:
        fitted = module(name).load(fitted.save(member.rounds))
    return replace(member, fitted=Explained(name, fitted, head(name, fitted)), rounds=None)


def in_graph(name: BoosterName, fitted: Fitted, graph: Any, x: str) -> str:
    """Add a model that has no trees to an ONNX graph, and return its raw scores for `x`."""
    operators: Operators = part(name, "graph")
    return operators.raw_scores(graph, fitted, x)
