"""Greedy selection with replacement (Caruana et al., 2004), for members with unequal folds.

A member's margins cover the first rows, as far as its folds go. A row's blend is the weighted
mean of the members that cover it.
"""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

Margins = Mapping[int, np.ndarray]
Weights = dict[int, float]

STEPS = 16
PATIENCE = 3
SHORTLIST = 8  # After the first steps, only the most helpful candidates are tried again.
FULL_LOOK = 4  # All are, at every step that is a multiple of this.


def blended(margins: Margins, weights: Mapping[int, float]) -> np.ndarray:
    total = np.zeros_like(max((margins[trial] for trial in weights), key=len))
    shares = np.zeros(len(total))
    for trial, weight in weights.items():
        total[: len(margins[trial])] += weight * margins[trial]
        shares[: len(margins[trial])] += weight
    return np.asarray((total.T / shares).T)


def select(margins: Margins, loss: Callable[[np.ndarray], float]) -> Weights:
    """The first member covers all rows, so every later step is judged on the same ones."""
    rows = max(map(len, margins.values()))
    tried = [trial for trial, own in margins.items() if len(own) == rows]
    mean, counts = np.zeros_like(margins[tried[0]]), np.zeros(rows)
    chosen, best, best_loss = Counter[int](), Counter[int](), np.inf

    def adding(trial: int) -> np.ndarray:
        found, end = mean.copy(), len(margins[trial])
        found[:end] += ((margins[trial] - mean[:end]).T / (counts[:end] + 1)).T
        return found

    for step in range(STEPS):
        losses = {trial: loss(adding(trial)) for trial in tried}
        ranked = sorted(losses, key=losses.__getitem__)
        mean = adding(trial := ranked[0])
        counts[: len(margins[trial])] += 1
        chosen[trial] += 1
        if losses[trial] < best_loss or not best:
            best_loss, best = losses[trial], chosen.copy()
        elif chosen.total() - best.total() >= PATIENCE:
            break
        tried = list(margins) if step % FULL_LOOK == 0 else ranked[:SHORTLIST]
    return {trial: count / best.total() for trial, count in best.most_common()}
