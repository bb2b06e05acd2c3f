"""Which of its folds' models a blend ships: all, unless predicting with them would be slow."""

from collections.abc import Mapping

from coord.schema.events import Candidate

MOST_TREES, FEWEST_MODELS = 12_000, 8
WITH_REFITS = 6_000  # Beside a refit, more folds slow a blend and add nothing measurable.


def folds(
    weights: Mapping[int, float],
    offered: Mapping[int, Candidate],
    round_trees: int,
    refit_weight: int = 0,
) -> dict[int, list[int]]:
    """A member's variance falls as weight² / models, so the next is the one that gains most a tree.

    A refit ships first, and counts as `refit_weight` models. Members begin at different folds, so
    that no rows are left out by all of them.
    """
    ahead = {trial: refit_weight * bool(offered[trial].refit) for trial in weights}
    counts = {trial: int(not ahead[trial]) for trial in weights}
    trees = {trial: max(1, offered[trial].rounds) * round_trees for trial in weights}
    refitted = round_trees * sum(offered[trial].refit_rounds for trial in weights if ahead[trial])
    most = WITH_REFITS if refitted else MOST_TREES

    def gain(trial: int) -> float:
        models = ahead[trial] + counts[trial]
        return weights[trial] ** 2 / models / (models + 1) / trees[trial]

    while wanting := [trial for trial in weights if counts[trial] < len(offered[trial].folds)]:
        best = max(wanting, key=gain)
        total = refitted + trees[best] + sum(counts[trial] * trees[trial] for trial in weights)
        if total > most and sum(counts.values()) + sum(ahead.values()) >= FEWEST_MODELS:
            break
        counts[best] += 1
    found, start = {}, 0
    for trial, count in counts.items():
        found[trial] = sorted((start + at) % len(offered[trial].folds) for at in range(count))
        start += count
    return found
