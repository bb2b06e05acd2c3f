"""Greedy selection with replacement (Caruana et al., 2004), for members with unequal folds.

A member's margins cover the first rows, as far as its folds go. A row's blend is the weighted
mean of the members that cover it.
"""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

Margins = Mapping[int, np.ndarray]  # By trial.
Weights = dict[int, float]

STEPS = 16
PATIENCE = 3  # A step may not help: two new members often do together what neither does alone.
SHORTLIST = 8  # Most steps try only this many: the candidates that were best in the step before.
FULL_LOOK = 4  # Once in this many steps, all are tried.


def blended(margins: Margins, weights: Mapping[int, float]) -> np.ndarray:
    longest = max((margins[trial] for trial in weights), key=len)
    total, covering_weight = np.zeros_like(longest), np.zeros(len(longest))
    for trial, weight in weights.items():
        covered = len(margins[trial])
        total[:covered] += weight * margins[trial]
        covering_weight[:covered] += weight
    return np.asarray((total.T / covering_weight).T)


def select(
    margins: Margins, loss: Callable[[np.ndarray], float], most: int | None = None
) -> Weights:
    """Return weights that sum to one, the largest first, for at most `most` trials.

    Each step adds the trial that most helps the mean, even one that is in it already. The first
    covers all rows, so every later step is judged on the same ones.
    """
    rows = max(len(own) for own in margins.values())
    tried = [trial for trial in margins if len(margins[trial]) == rows]
    mean, counts = np.zeros_like(margins[tried[0]]), np.zeros(rows)
    chosen, best, best_loss = Counter[int](), Counter[int](), np.inf

    def mean_with(trial: int) -> np.ndarray:
        new_mean, covered = mean.copy(), len(margins[trial])
        difference = margins[trial] - mean[:covered]
        new_mean[:covered] += (difference.T / (counts[:covered] + 1)).T
        return new_mean

    for step in range(max(STEPS, 2 * (most or 0))):
        losses = {trial: loss(mean_with(trial)) for trial in tried}
        ranked = sorted(losses, key=losses.__getitem__)
        winner = ranked[0]
        mean = mean_with(winner)
        counts[: len(margins[winner])] += 1
        chosen[winner] += 1
        if losses[winner] < best_loss or not best:
            best_loss, best = losses[winner], chosen.copy()
        elif chosen.total() - best.total() >= PATIENCE:
            break
        if len(chosen) == most:
            tried = list(chosen)
        else:
            tried = list(margins) if step % FULL_LOOK == 0 else ranked[:SHORTLIST]
    return {trial: count / best.total() for trial, count in best.most_common()}
