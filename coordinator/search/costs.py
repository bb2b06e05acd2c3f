"""How long jobs will take, going by those that have run.

A fit's time is in proportion to its rounds, and so to one over its learning rate. It grows with its
rows and falls with its cores. A study without stop.seconds counts rounds in place of seconds, so
that it makes the same choices on any machine.
"""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from coord.schema import TrainingPlan
from coord.schema.jobs import ScoredJob
from coord.state import Trial

MORE_ROWS = 1.25  # A refit has this many times the rows of a fit that holds a fifth out.
ROWS_POWER = 1.12  # Run until it stops early, a fit on more rows also takes more rounds.
MOST_CORES = 4  # The most that a fit is expected to gain from having a worker to itself.
SECONDS_PER_SIZE = 8e-8  # About a fit's pace, for a unit of `DataPlan.size`.
RECENT_FOLDS = 15  # The pace of a new trial's fold is the median of this many.
LEAST_REACH = 10  # A fit needs about this many rounds over its learning rate.
LEAST_SECONDS = 1e-3
LONG_SECONDS = 1.5


@dataclass(frozen=True)
class Cost:
    """What some work took."""

    seconds: float = 0
    rounds: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, self.rounds + other.rounds)

    def amount(self, is_timed: bool) -> float:
        """Return it in the unit that the study counts in."""
        return self.seconds if is_timed else self.rounds

    def above_zero(self) -> "Cost":
        """Return a cost that is safe to divide by."""
        return Cost(max(self.seconds, LEAST_SECONDS), max(self.rounds, 1))


@dataclass(frozen=True)
class Pace:
    """A fit's seconds times its learning rate, which is the same at any rate."""

    value: float

    @classmethod
    def of(cls, seconds: float, rate: float) -> "Pace":
        return cls(seconds * rate)

    def seconds_at(self, rate: float) -> float:
        return self.value / rate

    def rate_for(self, seconds: float) -> float:
        """Return the learning rate at which the fit takes that long."""
        return self.value / max(seconds, LEAST_SECONDS)

    def scaled(self, more_rows: float, more_cores: float) -> "Pace":
        """Return the pace with so many times the rows and the cores."""
        speed_up = max(1, min(more_cores, MOST_CORES))
        return Pace(self.value / speed_up * more_rows**ROWS_POWER)


class FoldPace:
    """The pace to expect of a new trial's fold."""

    def __init__(self, plan: TrainingPlan) -> None:
        self._guess = Pace(SECONDS_PER_SIZE * plan.training.data.size / plan.folds)
        self._recent: deque[Pace] = deque(maxlen=RECENT_FOLDS)

    def observe(self, pace: Pace) -> None:
        self._recent.append(pace)

    def expected(self, is_timed: bool) -> Pace:
        if is_timed and self._recent:
            return Pace(median(pace.value for pace in self._recent))
        return self._guess


def typical(costs: Iterable[Cost], is_timed: bool) -> float:
    """Return the median of these costs, or 0 if there are none."""
    amounts = [cost.amount(is_timed) for cost in costs]
    return median(amounts) if amounts else 0


def fold_cost(trial: Trial, is_timed: bool) -> float:
    """Return what one of a trial's folds has cost on average, or 0 before the first has ended."""
    if is_timed:
        return trial.job_seconds
    rounds = [job.result.rounds for job in trial.folds.values() if job.result]
    return fmean(rounds) if rounds else 0


def rate_for_budget(plan: TrainingPlan) -> float:
    """Return the lowest learning rate at which a fit is likely to end within max_budget."""
    return LEAST_REACH / plan.search.max_budget


def rows_within(time_share: float, rows: int) -> int:
    """Return how many rows a fit can have in that share of the time that `rows` take."""
    return int(rows * time_share ** (1 / ROWS_POWER))


def is_too_long_to_queue_behind(seconds: float) -> bool:
    """Say whether to wait for a free slot, so that the next job is chosen with one more result."""
    return seconds > LONG_SECONDS


def models_in(plan: TrainingPlan, job: ScoredJob) -> int:
    """Return how many models a job trains."""
    return plan.folds if job.fold is None else 1


def with_refit(plan: TrainingPlan) -> float:
    """Return how many times its own time a job costs if it wins, and must then be refitted."""
    return 1 + MORE_ROWS / plan.folds if plan.refit else 1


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
