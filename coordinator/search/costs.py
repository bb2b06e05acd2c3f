"""How long jobs will take, going by those that have run."""

import heapq
import math
from collections.abc import Sequence
from statistics import fmean

from coord.schema import TrainingPlan
from coord.schema.jobs import ScoredJob
from coord.state import Trial

MORE_ROWS = 1.25  # A refit has this many times the rows of a fit that holds a fifth out.


def models_in(plan: TrainingPlan, job: ScoredJob) -> int:
    """Return how many models a job trains."""
    return plan.folds if job.fold is None else 1


def refit_seconds(plan: TrainingPlan, trial: Trial, rounds: float) -> float:
    """Return the time to train a trial on all rows, for so many rounds.

    It is no less than a scored model took, since reading rows and generating features take as long.
    """
    first = trial.scored[0].job
    model_seconds = trial.job_seconds / models_in(plan, first)
    trained_rounds = fmean(result.rounds for result in trial.results)
    if first.parent:
        trained_rounds -= first.parent.result.rounds
    more_rows = plan.folds / (plan.folds - 1) if plan.folds > 1 else MORE_ROWS
    return model_seconds * max(1, more_rows * rounds / max(1, trained_rounds))


def span(seconds: Sequence[float], slots: float, ahead: Sequence[float] = ()) -> float:
    """Return the time until jobs of these lengths have ended, if the longest goes first.

    Jobs of the lengths `ahead` get their slots before them.
    """
    free_at = [0.0] * math.ceil(min(slots, len(ahead) + len(seconds)))
    for length in ahead:
        heapq.heapreplace(free_at, free_at[0] + length)
    end = 0.0
    for length in sorted(seconds, reverse=True):
        end = max(end, free_at[0] + length)
        heapq.heapreplace(free_at, free_at[0] + length)
    return end
