"""The new trials of the rule in folds.py, at a learning rate that suits the study's time."""

import math
from collections.abc import Sequence
from functools import partial

from coord import boosters
from coord.boosters import experience
from coord.sampling.protocol import Draw, Parent, Request, Sampler
from coord.sampling.starts import Starts, without_repeats
from coord.schema import Config, TrainingPlan
from coordinator.search import configs
from coordinator.search.promotion.folds_rate import Rate, slot_seconds
from coordinator.search.steps import Limits, Outcome

# The search cannot set the pace of an optional kind, or of the untuned booster. Judging the first,
# or a fold of the second, may take this share of all slots' time.
UNPACED_SHARE = 0.1
OPTIONAL_FOLDS = 2  # An optional kind counts as needing so many, since a member must get more.
UNTUNED_RATE = 0.1  # About that of the boosters' defaults.


class NewTrials:
    def __init__(self, plan: TrainingPlan, sampler: Sampler) -> None:
        self._plan = plan
        self._sampler = sampler
        portfolio = without_repeats(
            plan.portfolio if plan.paced else [], plan.start, configs.family
        )
        is_optional = plan.training.is_optional
        self.starts = Starts(plan.start, [one for one in portfolio if not is_optional(one)])
        # The optional kinds' starts that have not been tried, by the trial from which each is due.
        self._optional = {
            trial: config
            for trial, config in enumerate(portfolio, len(plan.start) + 1)
            if is_optional(config)
        }
        self._rate = Rate(plan)

    def draw(self, trial: int, parents: Sequence[Parent], limits: Limits) -> Draw | None:
        """Return the next start, or else what the sampler draws."""
        if not self._plan.space:  # The study's fixed params are its only trial.
            return Draw({}, "user") if trial == 0 else None
        start = self.starts.next(self._untuned_place(limits))
        if start and (start.origin == "user" or not start.config):
            return start
        can_afford = partial(self._can_afford, limits=limits)
        for due, config in self._optional.items():
            if (trial >= due or not start) and can_afford(config):
                return Draw(config, "portfolio")
        if start:
            config = self._adapted(start.config, limits)
            if self._sampler.is_new(config):
                return Draw(config, start.origin)
        rate = self._rate.of_new_trial(limits)
        return self._sampler.draw(
            Request(trial, rate, limits.one_cpu, parents, can_afford=can_afford)
        )

    def add(self, config: Config) -> None:
        """Take note that a new trial was started."""
        family = configs.family(config)
        used = [due for due, start in self._optional.items() if configs.family(start) == family]
        if used:
            del self._optional[used[0]]
        else:
            self.starts.add(config)
        if config:  # The untuned booster is no point of the space.
            self._sampler.add(config)

    def observe(self, outcome: Outcome) -> None:
        """Learn from a trial's first fold."""
        if outcome.job.config:
            self._sampler.observe(outcome.observation())
        rate = configs.rate_of(outcome.job.config)
        if rate and not outcome.has_failed:
            self._rate.observe(outcome.cost, rate)

    def fold_seconds(self, limits: Limits) -> float:
        """Return about how long a new trial's fold takes."""
        return self._rate.fold_seconds(limits)

    def _untuned_place(self, limits: Limits) -> int | None:
        """Return how many trials go before the untuned booster, or None if it takes too long.

        The model is set beside it, so a study that time may end starts there.
        """
        if not limits.is_timed:
            return 1
        if self._plan.training.data.rows < experience.LONG_TABLE:
            return 0  # Its small trees then make a good member for their time.
        fold_seconds = self._rate.seconds_at(UNTUNED_RATE, limits)
        return 0 if fold_seconds <= UNPACED_SHARE * slot_seconds(limits) else None

    def _can_afford(self, config: Config, limits: Limits) -> bool:
        """Say whether to try a configuration. An optional kind needs its library, and time."""
        if not self._plan.training.is_optional(config):
            return True
        if not limits.can_train(config):
            return False
        name, params = self._plan.training.choose(config)
        optional = boosters.kind(name).optional
        assert optional
        fit = optional.fit_seconds(self._plan.training.data, params)
        judging = optional.import_seconds + fit * max(OPTIONAL_FOLDS, self._plan.first_rung)
        waves = math.ceil(self._plan.first_rung / limits.slots)
        # After its first rung, a member needs as long again for a refit.
        ends_in_time = optional.import_seconds + (waves + 2) * fit < limits.seconds_left
        is_worth_it = judging <= UNPACED_SHARE * slot_seconds(limits)
        return ends_in_time and is_worth_it

    def _adapted(self, config: Config, limits: Limits) -> Config:
        """Return a configuration of the portfolio for the study's time and device."""
        if not limits.one_cpu:
            config = configs.for_any_device(self._plan, config)
        relative_rate = (configs.rate_of(config) or experience.RATE) / experience.RATE
        return configs.at_rate(self._plan, config, self._rate.of_new_trial(limits) * relative_rate)
