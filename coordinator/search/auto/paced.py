"""`auto` for boosters: search while learning fast, and train the best again more slowly.

Cutting training short favours high learning rates. Training to the end at a high rate does not,
so here a higher rung is the same configuration at a lower rate, which makes it a new trial.
Only a job that was still improving at its budget goes on from its checkpoint.
"""

import math
from dataclasses import dataclass

import numpy as np

from coord import boosters
from coord.sampling.space import identity
from coord.schema import Config, Origin, TrainingPlan, TrialJob
from coordinator.search import costs, steps
from coordinator.search.auto.neighbours import Neighbours, Seen
from coordinator.search.steps import Effort, Limits, Search, Step

RATE = 0.08  # The search starts at this on a table of middling size, and higher on a larger one.
# After these many trials the search itself halves its rate: little is left to find, and a
# slower model is a better and steadier one.
STAGES = (40, 100)
SLOW_SHARE = 0.3  # Of all work, what slower fits may take while the search goes on.
LAST_SHARE = 0.3  # Of stop.seconds, the most that the last fit takes.
WORTH_SLOWING = 1.5  # A rate must fall by this factor to be worth a fit.
LONG_SECONDS = 1.5  # Behind jobs this long none is queued: it would be drawn a result too early.
UNTUNED_ROUNDS = 2700


@dataclass
class _Trial:
    job: TrialJob  # Its latest.
    rate: float
    point: np.ndarray
    is_refit: bool
    loss: float = math.inf
    seconds: float = 0
    rounds: int = 0
    converged: bool = False
    was_short: bool = False  # It was still improving at the end of its first job.
    may_go_on: bool = False

    def cost(self, timed: bool) -> float:
        return max(self.seconds, 1e-3) if timed else max(self.rounds, 1)


class Paced(Search):
    def __init__(self, plan: TrainingPlan) -> None:
        self._plan, self._neighbours = plan, Neighbours(plan)
        self._budgets, self._top = plan.search.budgets, plan.search.max_budget
        size = plan.training.data.size
        self._first_rate = min(0.3, max(RATE * max(0.4, (size / 1e6) ** 0.2), 10 / self._top))
        rates = (booster.params.get(boosters.RATE) for booster in plan.training.boosters.values())
        self._fixed_rate = float(next(filter(None, rates), 0))
        # A fit that becomes the best is paid for again, if the model is then trained on all rows.
        self._again = 1 + costs.MORE_ROWS * plan.refit / max(1, plan.training.data.folds)
        self._reach = 35 if size > 2e6 else 80  # Rate times rounds, in a trial's first job.
        self._trials: dict[int, _Trial] = {}
        self._running: dict[int, _Trial] = {}
        self._resumable: dict[int, _Trial] = {}
        self._seen: dict[bool, list[Seen]] = {True: [], False: []}
        self._spent = {timed: {True: 0.0, False: 0.0} for timed in (True, False)}
        self._slowest: dict[str, float] = {}  # Each configuration's lowest rate so far.
        self._leaders: dict[int, _Trial] = {}  # Each stage's best search trial.
        self._thresholds: dict[int, float] = {}  # Each stage's best first result.
        self._best: _Trial | None = None
        self._stage, self._stage_rate = 0, self._first_rate

    def propose(self, trial: int, limits: Limits) -> Step | None:
        if trial >= steps.most_trials(self._plan.search, limits):
            return None if self._running or not self._best else self._resume(self._best)
        if trial < len(self._plan.start):
            return self._search_step(trial, self._plan.start[trial], 0, "user")
        if trial < len(self._plan.start) + len(self._plan.portfolio):
            # On a table so large that time ends first, the leader goes on instead.
            last = self._last_fit(trial, limits)
            return last if last and last.config is None else self._start(trial, limits)
        if len(self._running) >= limits.slots and self._typical(True) > LONG_SECONDS:
            return None
        step = self._last_fit(trial, limits) or self._promotion(trial, limits)
        return step or self._draw(trial, limits)

    def _start(self, trial: int, limits: Limits) -> Step | None:
        place, portfolio = trial - len(self._plan.start), self._plan.portfolio
        config = portfolio[place]
        if limits.seconds and place and {} in portfolio:
            # The defaults are what the result is set beside, so time must not end before them.
            is_tried = any(not one.job.config for one in self._trials.values())
            config = [one for one in portfolio if one][place - 1] if is_tried else {}
        if not config:
            budget = self._top if self._fixed_rate else min(self._top, UNTUNED_ROUNDS)
            return Step(trial, budget, 0, 0, config, "portfolio")
        if not limits.one_cpu:
            config = self._neighbours.for_any_device(config)
        config = self._neighbours.at_rate(config, self._first_rate)
        if not self._neighbours.is_new(config):
            return self._draw(trial, limits)
        return self._search_step(trial, config, 0, "portfolio")

    def _draw(self, trial: int, limits: Limits) -> Step | None:
        stage, leader = self._stage, self._leaders.get(self._stage)
        rate = leader.rate if leader else self._stage_rate
        is_due = stage < len(STAGES) and trial >= STAGES[stage]
        if leader and leader.was_short:
            rate *= 1 + trial % 2  # It needs more rounds than it got: every second draw is faster.
        elif leader and is_due and leader.rounds * 3 < self._top:
            stage, rate = stage + 1, rate / 2
        timed, left = limits.seconds is not None, limits.seconds_left
        config = self._neighbours.draw(
            trial,
            self._seen[timed],
            [one.point for one in self._running.values() if one.job.config],
            rate=rate,
            cost_exponent=left / limits.seconds if limits.seconds else 0,
            most_cost=left,
            one_cpu=limits.one_cpu,
        )
        return None if config is None else self._search_step(trial, config, stage, "model")

    def _search_step(self, trial: int, config: Config, stage: int, origin: Origin) -> Step:
        rate = self._neighbours.rate(config) or self._fixed_rate or self._first_rate
        rounds = self._reach / rate
        budget = next((budget for budget in self._budgets if budget >= rounds), self._top)
        return Step(trial, budget, stage, 0, config, origin, self._thresholds.get(stage))

    def _promotion(self, trial: int, limits: Limits) -> Step | None:
        """The search's leader, or else the best of all, if slower fits are within their share."""
        timed, eta = limits.seconds is not None, self._plan.search.eta
        slow = self._spent[timed][True]
        slow += sum(eta * self._typical(timed) for one in self._running.values() if one.is_refit)
        # One that ran on far into the last fit's time would take its place.
        spare = limits.seconds_left - 0.8 * LAST_SHARE * (limits.seconds or 0)
        is_last = trial + 1 == steps.most_trials(self._plan.search, limits)
        for one in filter(None, (self._leaders.get(self._stage), self._best)):
            cost = one.cost(timed) * (eta if one.converged else eta - 1)
            is_fair = slow + cost <= SLOW_SHARE * (slow + cost + self._spent[timed][False])
            if not (is_fair or is_last) or cost * self._again >= spare:
                continue
            if step := self._resume(one) or self._refit(trial, one, one.rate / eta):
                return step
        return None

    def _last_fit(self, trial: int, limits: Limits) -> Step | None:
        """The best configuration, as slowly as lets it end with the study."""
        if not limits.seconds or limits.seconds_left > LAST_SHARE * limits.seconds:
            return None
        if any(one.is_refit for one in self._running.values()):
            return None
        for one in filter(None, (self._best, self._leaders.get(self._stage))):
            rate = one.rate * one.cost(True) / max(0.85 * limits.seconds_left / self._again, 1e-3)
            slowest = self._slowest_rate(one)
            if rate < slowest / 2:
                return None  # There is time to search on first.
            if step := self._resume(one, self._top) or self._refit(trial, one, rate):
                return step
        return None

    def _resume(self, one: _Trial, budget: int | None = None) -> Step | None:
        if not one.may_go_on:
            return None
        budget = budget or next(b for b in self._budgets if b > one.job.budget)
        return Step(one.job.trial, budget, one.job.bracket, one.job.rung + 1)

    def _slowest_rate(self, one: _Trial) -> float:
        """Below this, it would run out of rounds or leave the space."""
        config = self._neighbours.at_rate(one.job.config, one.rate * one.rounds / self._top)
        return self._neighbours.rate(config) or one.rate

    def _refit(self, trial: int, one: _Trial, rate: float) -> Step | None:
        rate = max(rate, self._slowest_rate(one))
        if not one.converged or rate * WORTH_SLOWING > self._slowest[self._family(one.job.config)]:
            return None
        config = self._neighbours.at_rate(one.job.config, rate)
        if not self._neighbours.is_new(config):
            return None
        return Step(trial, self._top, one.job.bracket, one.job.rung + 1, config, "model")

    def _family(self, config: Config) -> str:
        return identity(self._neighbours.at_rate(config, 1))

    def _typical(self, timed: bool) -> float:
        recent = [one.cost for one in self._seen[timed][-5:]]
        return float(np.median(recent)) if recent else 0

    def add(self, job: TrialJob) -> None:
        if job.parent:
            one = self._trials[job.trial]
            one.job, one.is_refit, one.may_go_on = job, True, False
            self._resumable.pop(job.trial, None)
        else:
            rate = self._neighbours.rate(job.config) or self._first_rate
            one = _Trial(job, rate, self._neighbours.point(job.config), is_refit=job.rung > 0)
            self._trials[job.trial], family = one, self._family(job.config)
            self._slowest[family] = min(rate, self._slowest.get(family, math.inf))
            self._neighbours.add(job.config)
            if job.bracket > self._stage:
                self._stage, self._stage_rate = job.bracket, rate
        self._running[job.trial] = one

    def report(
        self, job: TrialJob, loss: float | None, converged: bool, effort: Effort
    ) -> list[int]:
        one = self._running.pop(job.trial)
        if not job.config:  # The booster's defaults are no point of the space.
            return [job.trial]
        self._spent[True][one.is_refit] += effort.seconds
        self._spent[False][one.is_refit] += max(0, effort.rounds - one.rounds)
        one.seconds, one.rounds = one.seconds + effort.seconds, effort.rounds
        one.converged = converged
        one.loss = one.loss if loss is None else loss
        if not job.parent:
            one.was_short = not converged
            for timed, seen in self._seen.items():
                seen.append(Seen(one.point, one.loss, one.cost(timed)))
        if loss is not None:
            self._rank(one, job, loss)
        # Only a leader is ever promoted, so no other trial needs its checkpoint.
        self._resumable[job.trial] = one
        leaders = [self._best, self._leaders.get(self._stage)]
        one.may_go_on = loss is not None and not converged and job.budget < self._top
        wanted = {id(leader) for leader in leaders if leader and leader.may_go_on}
        retired = [trial for trial, waiting in self._resumable.items() if id(waiting) not in wanted]
        for trial in retired:
            self._resumable.pop(trial).may_go_on = False
        return retired

    def _rank(self, one: _Trial, job: TrialJob, loss: float) -> None:
        if not self._best or loss < self._best.loss:
            self._best = one
        if job.rung == 0 and loss < self._thresholds.get(job.bracket, math.inf):
            self._thresholds[job.bracket], self._leaders[job.bracket] = loss, one
