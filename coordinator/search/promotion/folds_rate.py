"""The learning rate of the rule in folds.py. More slots and seconds make it lower."""

from collections import deque

from coord.schema import TrainingPlan
from coordinator.search import costs
from coordinator.search.costs import Cost, FoldPace, Pace
from coordinator.search.steps import Limits

HIGHEST_RATE, USUAL_RATE, LOWEST_RATE = 0.25, 0.035, 0.01
# Down to the usual rate, all time goes to a lower one, for so many folds. Below it a model gains
# less than the blend does from other members, so time first goes to so many trials more.
FITS, MORE_TRIALS = 110, 50
# A member's first folds, its others and its refit come one after another, however many slots there
# are. So a fold takes at most this share of stop.seconds.
LONGEST_FOLD_SHARE = 0.1
# A rate below the usual one leaves a fit within this many trees.
MOST_TREES = 5000
UNTIMED_SECONDS = 240  # Of one slot's work, assumed where a study gives no time.


class Rate:
    def __init__(self, plan: TrainingPlan) -> None:
        self._plan = plan
        self._pace = FoldPace(plan)
        # Of each recent fold, its trees times its rate, which is about the same at any rate.
        self._reaches: deque[float] = deque(maxlen=costs.RECENT_FOLDS)

    def observe(self, cost: Cost, rate: float) -> None:
        """Learn from what a trial's first fold cost at that rate."""
        self._pace.observe(Pace.of(cost.seconds, rate))
        self._reaches.append(cost.rounds * self._plan.training.round_trees * rate)

    def of_new_trial(self, limits: Limits) -> float:
        pace = self._pace.expected(limits.is_timed)
        rate = max(pace.rate_for(slot_seconds(limits) / FITS), self._lowest(pace, limits))
        if limits.is_timed:
            rate = max(rate, pace.rate_for(LONGEST_FOLD_SHARE * limits.seconds))
        return max(min(HIGHEST_RATE, rate), costs.rate_for_budget(self._plan))

    def fold_seconds(self, limits: Limits) -> float:
        """Return about how long a new trial's fold takes."""
        return self.seconds_at(self.of_new_trial(limits), limits)

    def seconds_at(self, rate: float, limits: Limits) -> float:
        """Return about how long a fold takes at that learning rate."""
        return self._pace.expected(limits.is_timed).seconds_at(rate)

    def _lowest(self, pace: Pace, limits: Limits) -> float:
        """Return the usual rate, or with time to spare a lower one.

        Four times the time then halves the rate, and so gives twice the trials too.
        """
        if not limits.is_timed or not self._reaches:
            return USUAL_RATE
        fits = FITS + MORE_TRIALS * self._plan.first_rung
        spare_factor = slot_seconds(limits) / max(
            fits * pace.seconds_at(USUAL_RATE), costs.LEAST_SECONDS
        )
        rate = max(USUAL_RATE / spare_factor**0.5, max(self._reaches) / MOST_TREES, LOWEST_RATE)
        return min(USUAL_RATE, float(rate))


def slot_seconds(limits: Limits) -> float:
    """Return the time that all of a study's slots have together."""
    if not limits.is_timed:
        return UNTIMED_SECONDS
    return limits.seconds * limits.slots
