"""Which of its members' models a study ships: all, unless predicting with them would be slow."""

from collections.abc import Mapping

from coord.schema import TrainingPlan
from coord.schema.jobs import Candidate
from coord.schema.results import Part

MOST_TREES = 12_000
MOST_TREES_WITH_REFITS = 6_000  # Beside a refit, more folds add time and nothing measurable.
FEWEST_MODELS = 8  # So many ship, whatever their trees.


def parts(
    plan: TrainingPlan,
    weights: Mapping[int, float],
    candidates: Mapping[int, Candidate],
    most_models: Mapping[int, int] | None = None,
) -> dict[int, list[Part]]:
    """Return each member's models, with their shares of its weight.

    Members begin at different folds, so that no rows are left out by all of them.
    """
    by_trial, first_fold = {}, 0
    for trial, count in fold_counts(plan, weights, candidates).items():
        candidate = candidates[trial]
        folds = sorted((first_fold + step) % len(candidate.scored) for step in range(count))
        first_fold += count
        counted = [(candidate.scored[fold], 1) for fold in folds]
        if candidate.refit and plan.refit_weight:
            counted.insert(0, (candidate.refit, plan.refit_weight))
        elif candidate.refit:
            counted = [(candidate.refit, 1)]
        if most_models:
            counted = counted[: most_models[trial]]
        total = sum(worth for _, worth in counted)
        by_trial[trial] = [Part(model=model, share=worth / total) for model, worth in counted]
    return by_trial


def fold_counts(
    plan: TrainingPlan, weights: Mapping[int, float], candidates: Mapping[int, Candidate]
) -> dict[int, int]:
    """Return how many of each member's folds ship.

    A member's variance falls as weight² / models, so the next fold is the one that gains most for
    its trees. A refit ships first, and counts as `plan.refit_weight` models.
    """
    round_trees = plan.training.round_trees
    counts, refit_worth, fold_trees, refit_trees = {}, {}, {}, 0
    for trial in weights:
        candidate = candidates[trial]
        fold_trees[trial] = max(1, candidate.rounds) * round_trees
        counts[trial], refit_worth[trial] = 1, 0
        if candidate.refit and plan.refit_weight:
            counts[trial], refit_worth[trial] = 0, plan.refit_weight
            refit_trees += candidate.refit.rounds * round_trees
    most_trees = MOST_TREES_WITH_REFITS if refit_trees else MOST_TREES

    def gain(trial: int) -> float:
        models = refit_worth[trial] + counts[trial]
        return weights[trial] ** 2 / models / (models + 1) / fold_trees[trial]

    while True:
        with_more = [trial for trial in weights if counts[trial] < len(candidates[trial].scored)]
        if not with_more:
            return counts
        best = max(with_more, key=gain)
        trees = refit_trees + sum(counts[trial] * fold_trees[trial] for trial in weights)
        models = sum(counts.values()) + sum(refit_worth.values())
        if trees + fold_trees[best] > most_trees and models >= FEWEST_MODELS:
            return counts
        counts[best] += 1
