"""A forest's trees, which it keeps just as the engine takes them."""

from coord.boosters.forest.models import Fitted
from coord.portable.forest.trees import Trees


def trees(fitted: Fitted, rounds: int | None) -> Trees:
    return fitted.trees
