"""Successive halving with folds as rungs: a trial gets more folds while the blend has use for it.

Its weight in the last blend, not its own loss, decides. The blend is fitted by a job of its own.
"""

import math
from statistics import fmean

from coord.schema import BlendPlan, Config, Job, Origin
from coord.schema.events import Stopping
from coord.schema.recipes import without_unused
from coord.state import JobState, StudyState
from coord.state.bags import Bag, Bags
from coordinator.search import steps
from coordinator.search.blend import ending
from coordinator.search.blend.refits import Refits
from coordinator.search.blend.trials import Trials
from coordinator.search.steps import Limits

# Of all work, the share for new trials: from the portfolio, and drawn after it.
STARTS_SHARE, DRAWS_SHARE = 0.6, 0.3
LAST_SHARE = 0.15  # In this last part of the time, a trial starts only if a slot would be idle.
BLEND_SHARE = 0.03
UNTIMED_RESULTS = 8  # Between two blends, where there is no clock to go by.
LONG_SECONDS = 1.5  # Behind jobs this long none is queued: it would be chosen a result too early.


class Halving:
    def __init__(self, state: StudyState, plan: BlendPlan, bags: Bags) -> None:
        self._state, self._plan, self._bags = state, plan, bags
        self._trials, self._refits, self._swept = Trials(plan), Refits(state, plan, bags), 0
        self._work = {timed: {True: 0.0, False: 0.0} for timed in (True, False)}
        self._blends, self._results, self._seconds = 0, 0, 0.0  # As at the last blend.

    def add(self, job: Job) -> None:
        if job.kind == "blend":
            self._blends, self._results = self._blends + 1, self._bags.results
            self._seconds = sum(self._work[True].values())
        elif job.fold == 0:
            self._trials.add(job)

    def report(self, job: JobState) -> None:
        if job.job.kind == "search":
            for timed, work in self._work.items():
                work[job.job.rung == 0] += _cost(job, timed)
        if job.job.fold == 0:
            loss = self._plan.loss(job.result.value) if job.result else None
            self._trials.observe(job.job, loss, job.seconds)

    def take_spent(self) -> list[str]:
        spent, self._swept = self._bags.retired[self._swept :], len(self._bags.retired)
        return [job.job.id for bag in spent for job in bag.jobs]

    def propose(self, limits: Limits) -> Job | Stopping | None:
        state, timed = self._state, limits.seconds is not None
        is_full = len(state.open) >= limits.slots
        if is_full and self._trials.seconds(limits) > LONG_SECONDS:
            return None
        if self._is_blend_due(timed) and (job := self._blend()):
            return job
        # A job that has to queue starts when one of about its length has ended.
        left = limits.seconds_left / (2 if is_full else 1)
        reason = ending.reason(state, self._bags, self._trials.has_starts)
        is_closing = reason or self._refits_seconds(limits) >= limits.seconds_left
        job = self._refits.next(limits, left) if is_closing else None
        if not (reason or (is_closing and self._plan.refit)):
            job = job or self._search(limits, left)
        if job or state.open or (job := self._last_steps(limits, left)):
            return job
        return Stopping(reason=reason or ending.exhausted(state, limits, self._is_late(limits)))

    def _last_steps(self, limits: Limits, left: float) -> Job | None:
        """Where no search job is left: a blend of all results, and its members' refits."""
        blend = self._blend() if left > self._blend_seconds * 3 else None
        if self._plan.refit:
            return self._refits.next(limits, left) or blend
        return blend or self._refits.next(limits, left)

    def _refits_seconds(self, limits: Limits) -> float:
        """A refit that is needed may have to wait for a fold."""
        seconds = self._refits.seconds(limits)
        return seconds + self._trials.seconds(limits) * (self._plan.refit and seconds >= 0)

    def _is_late(self, limits: Limits) -> bool:
        needed = 2 * self._plan.first_rung * self._trials.seconds(limits)
        return limits.seconds_left < max(needed, self._refits_seconds(limits), 0.5)

    def _search(self, limits: Limits, left: float) -> Job | None:
        rung, timed = self._plan.first_rung, limits.seconds is not None
        for bag in self._bags.live.values():
            if len(bag.folds) < rung and not bag.has_failed and bag.fold_seconds < left:
                return self._fold(bag.trial, bag.first.config, bag.first.origin, len(bag.folds))
        work = dict(self._work[timed])
        for bag in self._bags.live.values():
            for one in (one.job for one in bag.folds.values() if not one.outcome):
                work[one.rung == 0] += _fold_cost(bag, timed) or timed * self._trials.seconds(
                    limits
                )
        share = STARTS_SHARE if self._trials.has_starts else DRAWS_SHARE
        is_due = work[True] <= share * sum(work.values())
        is_due &= limits.seconds_left > LAST_SHARE * (limits.seconds or 0)
        job = (self._new(limits, left) if is_due else None) or self._promotion(timed, left)
        return job or self._new(limits, left)

    def _new(self, limits: Limits, left: float) -> Job | None:
        trial, folds = self._state.trials, self._plan.first_rung
        if trial >= steps.most_trials(self._plan.search, limits):
            return None
        if (
            self._state.best
            and self._trials.seconds(limits) * math.ceil(folds / limits.slots or 1) > left
        ):
            return None
        drawn = self._trials.draw(trial, self._bags, limits)
        return self._fold(trial, without_unused(drawn[0]), drawn[1], 0) if drawn else None

    def _promotion(self, timed: bool, left: float) -> Job | None:
        """One more fold takes about (weight / folds)² off the blend's variance."""
        ranked = [
            (
                one.weight / len(one.bag.folds) / max(_fold_cost(one.bag, timed), 1e-3) ** 0.5,
                one.bag,
            )
            for one in self._bags.members()
            if len(one.bag.folds) < self._plan.folds
            and not (one.bag.has_failed or (one.bag.refit and self._plan.refit))
            and one.bag.fold_seconds < left
        ]
        if not ranked:
            return None
        bag = max(ranked, key=lambda pair: pair[0])[1]
        return self._fold(bag.trial, bag.first.config, bag.first.origin, len(bag.folds))

    def _fold(self, trial: int, config: Config, origin: Origin, fold: int) -> Job:
        budget, rung = self._plan.search.max_budget, max(0, fold + 1 - self._plan.first_rung)
        name = f"{trial}-fold{fold}{self._state.tag}"
        return Job(
            id=name, trial=trial, config=config, origin=origin, budget=budget, fold=fold, rung=rung
        )

    @property
    def _blend_seconds(self) -> float:
        return self._bags.blends[-1].seconds if self._bags.blends else 0

    def _is_blend_due(self, timed: bool) -> bool:
        if not self._bags.blends:
            return bool(self._state.best)
        if not timed:
            return self._bags.results - self._results >= UNTIMED_RESULTS
        return BLEND_SHARE * (sum(self._work[True].values()) - self._seconds) >= self._blend_seconds

    def _blend(self) -> Job | None:
        is_open = any(job.job.candidates for job in self._state.open.values())
        if is_open or self._bags.results == self._results or not self._state.best:
            return None
        return self._bags.job(f"blend-{self._blends}{self._state.tag}", is_final=False)


def _cost(job: JobState, timed: bool) -> float:
    return job.seconds if timed else job.result.rounds if job.result else 0


def _fold_cost(bag: Bag, timed: bool) -> float:
    if timed:
        return bag.fold_seconds
    return fmean([job.result.rounds for job in bag.folds.values() if job.result] or [0])
