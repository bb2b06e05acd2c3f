"""Search with drafts that learn fast, and train the best of them again at a lower learning rate.

Cutting training short favours high learning rates. Training to the end at a high rate does not,
so here a higher rung is the same configuration at a lower rate, which makes it a new trial.
Only a job that was still improving at its budget goes on from its checkpoint.
"""

from coord.boosters import RATE
from coord.sampling.protocol import Draw, Request, Sampler
from coord.sampling.starts import Starts, untuned_place
from coord.schema import TrainingPlan, TrialJob
from coordinator.search import configs, costs, steps
from coordinator.search.costs import Pace
from coordinator.search.promotion.rate_ledger import Ledger, RatedTrial
from coordinator.search.steps import Limits, Outcome, Search, Step

# The first drafts have USUAL_RATE on a table of USUAL_SIZE, and a higher rate on a larger one.
USUAL_RATE = 0.08
USUAL_SIZE = 1e6
SIZE_POWER = 0.2
LOWEST_FIRST_RATE = 0.4 * USUAL_RATE
HIGHEST_FIRST_RATE = 0.3

# A draft's budget is at least its reach over its rate.
REACH = 80
LARGE_TABLE_REACH = 35
LARGE_SIZE = 2e6
UNTUNED_ROUNDS = 2700

# After these many trials the drafts halve their rate: little is left to find, and a slower model
# is a better and steadier one.
STAGE_ENDS = (40, 100)
STAGE_HEADROOM = 3  # They do so only if max_budget is over this many times the leader's rounds.

PROMOTIONS_SHARE = 0.3  # Of all work, what promotions may take while the search goes on.
WORTH_SLOWING = 1.5  # A rate must fall by this factor to be worth a fit.
LAST_SHARE = 0.3  # Of stop.seconds, the most that the last fit takes.
KEPT_FOR_LAST = 0.8 * LAST_SHARE  # A promotion that ran on into this would take its place.
LAST_FIT_FILL = 0.85  # Of the time left, what the last fit is planned to take.


class LowerRate(Search):
    def __init__(self, plan: TrainingPlan, sampler: Sampler) -> None:
        self._plan = plan
        self._sampler = sampler
        self._starts = Starts(plan.start, plan.portfolio)
        self._budgets = plan.search.budgets
        self._max_budget = plan.search.max_budget
        self._first_rate = _first_rate(plan)
        self._fixed_rate = _fixed_rate(plan)
        self._reach = LARGE_TABLE_REACH if plan.training.data.size > LARGE_SIZE else REACH
        self._ledger = Ledger(self._first_rate, self._max_budget)

    def propose(self, trial: int, limits: Limits) -> Step | None:
        ledger = self._ledger
        if trial >= steps.most_trials(self._plan.search, limits):
            return self._resume(ledger.best) if ledger.best and not ledger.running else None
        start = self._starts.next(untuned_after=self._untuned_place(limits))
        if start:
            return self._start(trial, start, limits)
        if len(ledger.running) >= limits.slots:
            seconds = costs.typical(ledger.recent_costs, is_timed=True)
            if costs.is_too_long_to_queue_behind(seconds):
                return None
        step = self._last_fit(trial, limits) or self._promotion(trial, limits)
        return step or self._new_draft(trial, limits)

    def add(self, job: TrialJob) -> None:
        self._ledger.add(job)
        if not job.parent:
            self._starts.add(job.config)
            self._sampler.add(job.config)

    def report(self, outcome: Outcome) -> list[int]:
        if outcome.job.config and not outcome.job.parent:
            self._sampler.observe(outcome.observation())
        return self._ledger.report(outcome)

    def _untuned_place(self, limits: Limits) -> int | None:
        place = untuned_place(self._plan.portfolio)
        if place and limits.is_timed:
            return 1  # The result is set beside it, so time must not end before it has run.
        return place

    def _start(self, trial: int, start: Draw, limits: Limits) -> Step | None:
        """Return the job for a starting configuration's turn."""
        if start.origin == "user":
            return self._draft(trial, start, stage=0)
        last_fit = self._last_fit(trial, limits)
        if last_fit and last_fit.config is None:
            return last_fit  # Time will end among the starts, so the leader goes on instead.
        if not start.config:
            most_rounds = self._max_budget if self._fixed_rate else UNTUNED_ROUNDS
            return Step(trial, min(self._max_budget, most_rounds), start.config, start.origin)
        config = start.config
        if not limits.one_cpu:
            config = configs.for_any_device(self._plan, config)
        config = configs.at_rate(self._plan, config, self._first_rate)
        if not self._sampler.is_new(config):
            return self._new_draft(trial, limits)
        return self._draft(trial, Draw(config, start.origin), stage=0)

    def _new_draft(self, trial: int, limits: Limits) -> Step | None:
        """Ask the sampler for a draft, at the leader's rate unless it is time for another."""
        ledger = self._ledger
        leader = ledger.leader
        stage = len(ledger.stages) - 1
        rate = leader.rate if leader else ledger.stages[stage].rate
        if leader and leader.was_short:
            if trial % 2:  # It needed more rounds than it got, so every second draft is faster.
                rate *= 2
        elif leader and self._is_stage_over(stage, trial, leader):
            stage += 1
            rate /= 2
        request = Request(
            trial,
            rate=rate,
            one_cpu=limits.one_cpu,
            running=[other.job.config for other in ledger.running.values() if other.job.config],
            is_timed=limits.is_timed,
            # Cheap jobs are favoured early, when there is time to use what they teach.
            cost_exponent=limits.seconds_left / limits.seconds if limits.is_timed else 0,
            seconds_left=limits.seconds_left,
        )
        draw = self._sampler.draw(request)
        return self._draft(trial, draw, stage) if draw else None

    def _is_stage_over(self, stage: int, trial: int, leader: RatedTrial) -> bool:
        is_due = stage < len(STAGE_ENDS) and trial >= STAGE_ENDS[stage]
        return is_due and STAGE_HEADROOM * leader.cost.rounds < self._max_budget

    def _draft(self, trial: int, draw: Draw, stage: int) -> Step:
        """Return a draft's job, which is pruned once it cannot beat the best of its stage."""
        rate = configs.rate_of(draw.config) or self._fixed_rate or self._first_rate
        enough = [budget for budget in self._budgets if budget >= self._reach / rate]
        stages = self._ledger.stages
        return Step(
            trial,
            budget=min(enough, default=self._max_budget),
            config=draw.config,
            origin=draw.origin,
            bracket=stage,
            pruning_threshold=stages[stage].best_loss if stage < len(stages) else None,
        )

    def _promotion(self, trial: int, limits: Limits) -> Step | None:
        """Promote the stage's leader, or else the best of all, if that can be afforded."""
        eta = self._plan.search.eta
        is_last_trial = trial + 1 == steps.most_trials(self._plan.search, limits)
        spare_seconds = limits.seconds_left - KEPT_FOR_LAST * limits.seconds
        for leader in filter(None, (self._ledger.leader, self._ledger.best)):
            # It gets eta times its rounds. If it resumes, it has the first of them already.
            more_rounds = eta if leader.converged else eta - 1
            cost = more_rounds * leader.cost.above_zero().amount(limits.is_timed)
            if cost * costs.with_refit(self._plan) >= spare_seconds:
                continue
            if not is_last_trial and not self._is_within_share(cost, limits):
                continue
            step = self._resume(leader) or self._slower_fit(trial, leader, leader.rate / eta)
            if step:
                return step
        return None

    def _is_within_share(self, cost: float, limits: Limits) -> bool:
        """Say whether promotions keep within their share of the work, with one more."""
        ledger = self._ledger
        typical = self._plan.search.eta * costs.typical(ledger.recent_costs, limits.is_timed)
        running = sum(typical for trial in ledger.running.values() if trial.is_promoted)
        promotions = ledger.spent_on_promotions.amount(limits.is_timed) + running + cost
        drafts = ledger.spent_on_drafts.amount(limits.is_timed)
        return promotions <= PROMOTIONS_SHARE * (promotions + drafts)

    def _last_fit(self, trial: int, limits: Limits) -> Step | None:
        """Train the best configuration as slowly as lets it end with the study."""
        ledger = self._ledger
        if not limits.is_in_last(LAST_SHARE):
            return None
        if any(running.is_promoted for running in ledger.running.values()):
            return None
        seconds = LAST_FIT_FILL * limits.seconds_left / costs.with_refit(self._plan)
        for leader in filter(None, (ledger.best, ledger.leader)):
            rate = Pace.of(leader.cost.above_zero().seconds, leader.rate).rate_for(seconds)
            if rate < self._lowest_useful_rate(leader) / 2:
                return None  # There is time to search on first.
            step = self._resume(leader, self._max_budget) or self._slower_fit(trial, leader, rate)
            if step:
                return step
        return None

    def _resume(self, leader: RatedTrial, budget: int | None = None) -> Step | None:
        """Go on from a trial's checkpoint, to `budget` or else to the next one."""
        if not leader.may_resume:
            return None
        job = leader.job
        if budget is None:
            budget = min(larger for larger in self._budgets if larger > job.budget)
        return Step(job.trial, budget, bracket=job.bracket, rung=job.rung + 1)

    def _slower_fit(self, trial: int, leader: RatedTrial, rate: float) -> Step | None:
        """Train a configuration again as a new trial, if that rate is enough of a change."""
        job = leader.job
        rate = max(rate, self._lowest_useful_rate(leader))
        if not leader.converged or rate * WORTH_SLOWING > self._ledger.lowest_rate(job.config):
            return None
        config = configs.at_rate(self._plan, job.config, rate)
        if not self._sampler.is_new(config):
            return None
        return Step(
            trial, self._max_budget, config, "model", bracket=job.bracket, rung=job.rung + 1
        )

    def _lowest_useful_rate(self, leader: RatedTrial) -> float:
        """Return the rate below which a trial would run out of rounds, or leave the space."""
        rate = leader.rate * leader.cost.rounds / self._max_budget
        config = configs.at_rate(self._plan, leader.job.config, rate)
        return configs.rate_of(config) or leader.rate


def _first_rate(plan: TrainingPlan) -> float:
    growth = (plan.training.data.size / USUAL_SIZE) ** SIZE_POWER
    rate = max(USUAL_RATE * growth, LOWEST_FIRST_RATE, costs.rate_for_budget(plan))
    return min(HIGHEST_FIRST_RATE, rate)


def _fixed_rate(plan: TrainingPlan) -> float | None:
    """Return the learning rate in the study's `params`, if it has one."""
    for booster in plan.training.boosters.values():
        if booster.params.get(RATE):
            return float(booster.params[RATE])
    return None
