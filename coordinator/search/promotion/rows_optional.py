"""The optional kinds in the rule of rows.py, which skip its rungs.

Such a kind is tried on the sample. If the sample's blend gives it a weight, it gets a last fit, on
as many rows as memory allows and until the time ends. The other last fits leave it that time.
"""

from dataclasses import dataclass

from coord import boosters
from coord.sampling.protocol import Draw
from coord.schema import Config, TrainingPlan
from coord.state import StudyState, Trial
from coordinator.search import configs
from coordinator.search.steps import Limits

ONE_IN = 8  # Of the trials on the sample.
SAMPLE_ROUNDS = 10  # For those, against the clock.
LONGEST_SHARE = 0.15  # Of stop.seconds, that one of those may be expected to take.
LEAST_WEIGHT = 0.15  # For a last fit.
LEAST_SHARE, MOST_SHARE = 0.3, 0.6  # Of the last fits' time. Between these, its weight decides.
WORTH = 2  # A last fit needs this many times the time of the trial's longest job.


@dataclass(frozen=True)
class OptionalFits:
    state: StudyState
    plan: TrainingPlan

    def start(self, limits: Limits) -> Draw | None:
        """Return the portfolio's next one, if it is due and there is time. It goes second."""
        tried = [configs.family(trial.first_job.config) for trial in self._trials()]
        if self.state.trials <= ONE_IN * len(tried):
            return None
        for config in filter(self.plan.training.is_optional, self.plan.portfolio):
            if configs.family(config) not in tried and self._can_afford(config, limits):
                return Draw(config, "portfolio")
        return None

    def waiting(self, limits: Limits) -> Trial | None:
        """Return the trial on the sample that has earned a last fit, if there is time for one."""
        weights = self._weights()
        if sum(weights.values()) < LEAST_WEIGHT:
            return None
        trials = self._trials()
        last_fits = [trial for trial in trials if trial.first_job.rung]
        if not all(trial.results and trial.results[0].cut for trial in last_fits):
            return None  # More time would not change that one.
        heaviest = max(weights, key=weights.__getitem__)
        longest = max(trial.job_seconds for trial in [heaviest, *last_fits])
        has_time = limits.seconds_left > WORTH * longest
        return heaviest if has_time and limits.can_train(heaviest.first_job.config) else None

    def time_share(self, limits: Limits) -> float:
        """Return the share of the time that is left which the other last fits must leave it."""
        if limits.workers > 1 or not self.waiting(limits):
            return 0
        return min(MOST_SHARE, max(LEAST_SHARE, sum(self._weights().values())))

    def _weights(self) -> dict[Trial, float]:
        """Return their weights in the first selection, in which all trials have the same rows."""
        first = self.state.selections[0].result if self.state.selections else None
        by_number = {trial.number: trial for trial in self._trials()}
        members = first.members if first else []
        return {by_number[one.trial]: one.weight for one in members if one.trial in by_number}

    def _trials(self) -> list[Trial]:
        trials = self.state.candidates.trials.values()
        return [trial for trial in trials if self.plan.training.is_optional(trial.first_job.config)]

    def _can_afford(self, config: Config, limits: Limits) -> bool:
        if not limits.can_train(config):
            return False
        name, params = self.plan.training.choose(config)
        optional, data = boosters.kind(name).optional, self.plan.training.data
        assert optional
        sample = data.model_copy(update={"rows": data.sample_rows})
        seconds = optional.import_seconds + optional.fit_seconds(sample, params)
        return not limits.is_timed or seconds <= LONGEST_SHARE * limits.seconds
