"""The last rung of folds.py: a member's model of all rows, which ships beside those of its folds.

It runs only if there is time, and learns as slowly as that allows.
"""

from dataclasses import dataclass
from statistics import fmean

from coord.blending.shipping import MOST_TREES
from coord.schema import Config, RefitJob, TrainingPlan, TrialJob
from coord.state import StudyState, Trial, refits
from coordinator.search import configs, costs
from coordinator.search.steps import Limits

SLOWINGS = (3, 2.5, 2, 1.7, 1.4, 1.2, 1)  # What the learning rate may be divided by.
SLOWEST_RATE = 0.025
ROOM = 1.1  # For the error in a refit's time. One that is late is stopped.
# Of stop.seconds, the most that is kept for slower refits, and for any.
SLOW_SHARE = 0.25
MOST_SHARE = 0.4


@dataclass(frozen=True)
class ExtraRefits:
    state: StudyState
    plan: TrainingPlan

    def are_due(self, limits: Limits) -> bool:
        """Say whether the time that is left is needed for them."""
        # Before their share of the time, working it out would only delay every job.
        if not limits.is_in_last(MOST_SHARE):
            return False
        waiting = self._waiting(limits)
        if not waiting:
            return False
        until_asked_again = fmean(trial.job_seconds for trial in waiting)
        slow = self._span(waiting, self._most_slowing(), limits) + until_asked_again
        fast = self._span(waiting, 1, limits) + until_asked_again
        return max(min(slow, SLOW_SHARE * limits.seconds), fast) >= limits.seconds_left

    def next(self, limits: Limits) -> RefitJob | None:
        """Return the longest of the refits that fit in the time, where the heaviest go first."""
        chosen: list[Trial] = []
        for trial in self._waiting(limits):
            if self._span([*chosen, trial], 1, limits) <= limits.seconds_left:
                chosen.append(trial)
        if not chosen:
            return None
        slowing = self._slowing(chosen, limits)
        trial = chosen[0]
        if limits.is_timed:  # Otherwise measured times must not change the order.
            trial = max(chosen, key=lambda trial: self._seconds(trial, slowing))
        config, rounds = self._slowed(trial, slowing)
        return refits.job(self.plan, trial, f"{trial.number}-refit{self.state.tag}", config, rounds)

    def _waiting(self, limits: Limits) -> list[Trial]:
        """Return the members that have yet to learn from all rows, the heaviest first."""
        if not self.plan.refit_weight:
            return []
        without_refit = (trial for trial in self.state.member_trials() if not trial.refit)
        return [trial for trial in without_refit if limits.can_train(trial.first_job.config)]

    def _slowing(self, trials: list[Trial], limits: Limits) -> float:
        """Return the most that these trials' refits can be slowed, and still end in time."""
        most = self._most_slowing()
        for slowing in SLOWINGS:
            if self._span(trials, min(slowing, most), limits) <= limits.seconds_left:
                return min(slowing, most)
        return 1

    def _most_slowing(self) -> float:
        """Slow down only on the built-in space, and not so far that predicting is slow."""
        if not self.plan.paced or self.plan.max_latency_ms:
            return 1
        rounds = sum(refits.rounds(self.plan, trial) for trial in self.state.member_trials())
        trees = max(1, rounds * self.plan.training.round_trees)
        return max(1, min(SLOWINGS[0], MOST_TREES / trees))

    def _slowed(self, trial: Trial, slowing: float) -> tuple[Config, int]:
        """Return the configuration and the rounds of a refit that learns so much more slowly."""
        config = trial.first_job.config
        rate = configs.rate_of(config)
        rounds = refits.rounds(self.plan, trial)
        most_rounds = self.plan.search.max_budget
        if rate:
            slowing = min(slowing, rate / SLOWEST_RATE, most_rounds / rounds)
        if rate and slowing > 1:
            rate_names = filter(configs.is_rate, config)
            config = config | dict.fromkeys(rate_names, configs.rounded(rate / slowing))
            rounds *= slowing
        return config, min(round(rounds), most_rounds)

    def _seconds(self, trial: Trial, slowing: float) -> float:
        _, rounds = self._slowed(trial, slowing)
        return ROOM * costs.refit_seconds(self.plan, trial, rounds)

    def _span(self, trials: list[Trial], slowing: float, limits: Limits) -> float:
        """Return the time until these trials' refits have ended, after the jobs that are open."""
        seconds = [self._seconds(trial, slowing) for trial in trials]
        return costs.span(seconds, limits.slots, ahead=self._open_seconds(limits.now))

    def _open_seconds(self, now: float) -> list[float]:
        """Return the time that each open job still needs."""
        needed = []
        for job in self.state.open.values():
            if not isinstance(job.job, TrialJob | RefitJob):
                continue
            trial = self.state.candidates.trials[job.job.trial]
            seconds = trial.job_seconds
            if isinstance(job.job, RefitJob):
                seconds = ROOM * costs.refit_seconds(self.plan, trial, job.job.budget)
            needed.append(max(0, seconds - job.elapsed(now)))
        return needed
