"""What the rule in rate.py remembers: its trials, their leaders, and where the work has gone.

A draft is a new configuration's first job, at the search's high learning rate. A promotion is any
later job of that configuration. The drafts come in stages, each at half the rate of the last. A
job's `bracket` is its stage.
"""

import math
from collections import deque
from dataclasses import dataclass, field

from coord.schema import Config, TrialJob
from coordinator.search import configs
from coordinator.search.costs import Cost
from coordinator.search.steps import Outcome

RECENT_TRIALS = 5  # A typical job's cost is the median of this many first jobs.


@dataclass(eq=False)
class RatedTrial:
    job: TrialJob  # Its latest.
    rate: float
    loss: float = math.inf
    cost: Cost = field(default_factory=Cost)  # Of all its jobs.
    converged: bool = False
    was_short: bool = False  # It was still improving at the end of its first job.
    may_resume: bool = False

    @property
    def is_promoted(self) -> bool:
        return self.job.rung > 0


@dataclass
class Stage:
    rate: float  # That of its first draft.
    leader: RatedTrial | None = None  # The trial with its best draft.
    best_loss: float | None = None  # That draft's.


class Ledger:
    def __init__(self, first_rate: float, max_budget: int) -> None:
        self._first_rate = first_rate
        self._max_budget = max_budget
        self.stages = [Stage(first_rate)]
        self.best: RatedTrial | None = None
        self.running: dict[int, RatedTrial] = {}
        self.spent_on_drafts = Cost()
        self.spent_on_promotions = Cost()
        self.recent_costs: deque[Cost] = deque(maxlen=RECENT_TRIALS)
        self._trials: dict[int, RatedTrial] = {}
        self._with_checkpoint: dict[int, RatedTrial] = {}
        self._lowest_rates: dict[str, float] = {}  # By family.

    @property
    def leader(self) -> RatedTrial | None:
        """The latest stage's leader."""
        return self.stages[-1].leader

    def lowest_rate(self, config: Config) -> float:
        """Return the lowest learning rate that this configuration has been given."""
        return self._lowest_rates[configs.family(config)]

    def add(self, job: TrialJob) -> None:
        if job.parent:
            trial = self._trials[job.trial]
            trial.job = job
            trial.may_resume = False
            self._with_checkpoint.pop(job.trial, None)
        else:
            trial = RatedTrial(job, rate=configs.rate_of(job.config) or self._first_rate)
            self._trials[job.trial] = trial
            family = configs.family(job.config)
            self._lowest_rates[family] = min(trial.rate, self._lowest_rates.get(family, math.inf))
            if job.bracket == len(self.stages):
                self.stages.append(Stage(trial.rate))
        self.running[job.trial] = trial

    def report(self, outcome: Outcome) -> list[int]:
        """Take note of a job's outcome, and return the trials that will never resume."""
        job = outcome.job
        trial = self.running.pop(job.trial)
        if not job.config:  # The untuned booster is no point of the space.
            return [job.trial]
        self._charge(trial, outcome.cost)
        trial.converged = outcome.converged
        if not job.parent:
            trial.was_short = not outcome.converged
            self.recent_costs.append(trial.cost.above_zero())
        if not outcome.has_failed:
            trial.loss = outcome.loss
            trial.may_resume = not outcome.converged and job.budget < self._max_budget
            self._rank(trial)
        self._with_checkpoint[job.trial] = trial
        return self._retire()

    def _charge(self, trial: RatedTrial, cost: Cost) -> None:
        """Count a job's cost. Its rounds include those of the trial's earlier jobs."""
        added = Cost(cost.seconds, max(0, cost.rounds - trial.cost.rounds))
        if trial.is_promoted:
            self.spent_on_promotions += added
        else:
            self.spent_on_drafts += added
        trial.cost = Cost(trial.cost.seconds + cost.seconds, cost.rounds)

    def _rank(self, trial: RatedTrial) -> None:
        if not self.best or trial.loss < self.best.loss:
            self.best = trial
        if trial.is_promoted:
            return
        stage = self.stages[trial.job.bracket]
        if stage.best_loss is None or trial.loss < stage.best_loss:
            stage.leader = trial
            stage.best_loss = trial.loss

    def _retire(self) -> list[int]:
        """Give up and return the trials that need no checkpoint. Only a leader is ever promoted."""
        retired = []
        for number, trial in list(self._with_checkpoint.items()):
            if not trial.may_resume or trial not in (self.best, self.leader):
                trial.may_resume = False
                del self._with_checkpoint[number]
                retired.append(number)
        return retired
