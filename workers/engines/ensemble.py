"""Choose an ensemble's members greedily, by their predictions for the validation set."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np


def select(
    predictions: Mapping[str, np.ndarray], loss: Callable[[np.ndarray], float], most: int
) -> dict[str, float]:
    """Weights that sum to one, for at most `most` models. Never worse than the best alone.

    Each step adds the model that most helps the mean, even one that is in it already. A step may
    not help: two new members often do together what neither does alone.
    """
    counts, total = Counter[str](), np.zeros_like(next(iter(predictions.values())))
    best_loss, best = np.inf, Counter[str]()
    for size in range(1, 2 * most + 1):
        allowed = predictions if len(counts) < most else counts
        losses = {name: loss((total + predictions[name]) / size) for name in allowed}
        chosen = min(losses, key=losses.__getitem__)
        counts[chosen] += 1
        total = total + predictions[chosen]
        if losses[chosen] < best_loss:
            best_loss, best = losses[chosen], counts.copy()
    return {name: count / best.total() for name, count in best.most_common()}
