"""The new trials of the rule in folds.py, at a learning rate that suits the study's time."""

from collections.abc import Sequence

from coord.boosters import experience
from coord.sampling.protocol import Draw, Parent, Request, Sampler
from coord.sampling.starts import Starts, without_repeats
from coord.schema import Config, TrainingPlan
from coordinator.search import configs, costs
from coordinator.search.costs import FoldPace, Pace
from coordinator.search.steps import Limits, Outcome

FITS = 110  # The learning rate is set so that about this many folds fit in the study's time.
LOWEST_RATE = 0.035  # A slower model gains little, and takes longer to predict.
HIGHEST_RATE = 0.25
MOST_SLOTS = 64  # Any more go to more trials, and not to slower ones.
UNTIMED_SECONDS = 240  # Of one slot's work, assumed where a study gives no time.


class NewTrials:
    def __init__(self, plan: TrainingPlan, sampler: Sampler) -> None:
        self._plan = plan
        self._sampler = sampler
        portfolio = plan.portfolio if plan.paced else []
        self.starts = Starts(plan.start, without_repeats(portfolio, plan.start, configs.family))
        self._pace = FoldPace(plan)

    def draw(self, trial: int, parents: Sequence[Parent], limits: Limits) -> Draw | None:
        """Return the next start, or else what the sampler draws."""
        if not self._plan.space:  # The study's fixed params are its only trial.
            return Draw({}, "user") if trial == 0 else None
        # The model is set beside the untuned booster, so a study that time may end starts there.
        start = self.starts.next(untuned_after=0 if limits.is_timed else 1)
        if start and (start.origin == "user" or not start.config):
            return start
        if start:
            config = self._adapted(start.config, limits)
            if self._sampler.is_new(config):
                return Draw(config, start.origin)
        return self._sampler.draw(Request(trial, self._rate(limits), limits.one_cpu, parents))

    def add(self, config: Config) -> None:
        """Take note that a new trial was started."""
        self.starts.add(config)
        if config:  # The untuned booster is no point of the space.
            self._sampler.add(config)

    def observe(self, outcome: Outcome) -> None:
        """Learn from a trial's first fold."""
        if outcome.job.config:
            self._sampler.observe(outcome.observation())
        rate = configs.rate_of(outcome.job.config)
        if rate and not outcome.has_failed:
            self._pace.observe(Pace.of(outcome.cost.seconds, rate))

    def fold_seconds(self, limits: Limits) -> float:
        """Return about how long a new trial's fold takes."""
        return self._pace.expected(limits.is_timed).seconds_at(self._rate(limits))

    def _rate(self, limits: Limits) -> float:
        slot_seconds: float = UNTIMED_SECONDS
        if limits.is_timed:
            slot_seconds = limits.seconds * min(limits.slots, MOST_SLOTS)
        rate = self._pace.expected(limits.is_timed).rate_for(slot_seconds / FITS)
        rate = min(HIGHEST_RATE, max(LOWEST_RATE, rate))
        return max(rate, costs.rate_for_budget(self._plan))

    def _adapted(self, config: Config, limits: Limits) -> Config:
        """Return a configuration of the portfolio for the study's time and device."""
        if not limits.one_cpu:
            config = configs.for_any_device(self._plan, config)
        relative_rate = (configs.rate_of(config) or experience.RATE) / experience.RATE
        return configs.at_rate(self._plan, config, self._rate(limits) * relative_rate)
