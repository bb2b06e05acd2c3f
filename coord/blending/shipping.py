"""Which of its folds' models a blend ships: all, unless predicting with them would be slow."""

from collections.abc import Mapping

from coord.schema.events import Candidate

MOST_TREES, FEWEST_MODELS = 12_000, 8


def folds(
    weights: Mapping[int, float], offered: Mapping[int, Candidate], round_trees: int
) -> dict[int, list[int]]:
    """A member's variance falls as weight² / models, so the next is the one that gains most a tree.

    Members begin at different folds, so that no rows are left out by all of them.
    """
    counts = dict.fromkeys(weights, 1)
    trees = {trial: max(1, offered[trial].rounds) * round_trees for trial in weights}
    while wanting := [trial for trial in weights if counts[trial] < len(offered[trial].folds)]:
        best = max(wanting, key=lambda t: weights[t] ** 2 / counts[t] / (counts[t] + 1) / trees[t])
        total = trees[best] + sum(counts[trial] * trees[trial] for trial in weights)
        if total > MOST_TREES and sum(counts.values()) >= FEWEST_MODELS:
            break
        counts[best] += 1
    found, start = {}, 0
    for trial, count in counts.items():
        found[trial] = sorted((start + at) % len(offered[trial].folds) for at in range(count))
        start += count
    return found
