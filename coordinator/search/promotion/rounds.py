"""Give the best trials more rounds, without waiting for a rung to fill, so no slot is idle."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import NamedTuple

from coord.sampling.protocol import Request, Sampler
from coord.sampling.starts import Starts, untuned_place
from coord.schema import Config, Plan, TrialJob
from coordinator.search import steps
from coordinator.search.steps import Limits, Outcome, Search, Step

# A trial is given up, and its checkpoint with it, once it is this far down its rung:
LEAST_KEPT = 24  # below this many trials,
KEPT_PER_PLACE = 1.5  # and below this many for each that the rung promotes.


class _Entry(NamedTuple):
    loss: float
    trial: int


class Rung:
    """The results at one budget."""

    def __init__(self, eta: float) -> None:
        self._eta = eta
        self._ranked: list[_Entry] = []
        self._waiting: list[_Entry] = []  # Those that more budget could improve.

    def report(self, outcome: Outcome) -> list[int]:
        """Rank a result, and return the trials that will never be promoted."""
        entry = _Entry(outcome.loss, outcome.job.trial)
        insort(self._ranked, entry)
        if outcome.converged:
            return [entry.trial, *self._give_up()]
        insort(self._waiting, entry)
        return self._give_up()

    def promotable(self, least_places: int) -> int | None:
        """Return the best waiting trial, if it is in the part of the rung that is promoted."""
        places = max(least_places, int(len(self._ranked) / self._eta + steps.ROUNDING))
        if self._waiting and self._rank(self._waiting[0]) < places:
            return self._waiting[0].trial
        return None

    def take(self, trial: int) -> None:
        """Take note that a trial was promoted."""
        for entry in self._waiting:
            if entry.trial == trial:
                self._waiting.remove(entry)
                return

    def _give_up(self) -> list[int]:
        kept = max(LEAST_KEPT, KEPT_PER_PLACE * len(self._ranked) / self._eta)
        given_up = []
        while self._waiting and self._rank(self._waiting[-1]) >= kept:
            given_up.append(self._waiting.pop().trial)
        return given_up

    def _rank(self, entry: _Entry) -> int:
        return bisect_left(self._ranked, entry)


class Ladder(Search):
    """Asynchronous successive halving. With `top_only`, every trial gets the largest budget.

    With `is_pooled`, the sampler sees each trial's latest loss, whatever its budget. A booster's
    job stops early, so its loss at a low budget is often its final one.
    """

    def __init__(
        self,
        plan: Plan,
        sampler: Sampler,
        portfolio: Sequence[Config] = (),
        is_pooled: bool = False,
        top_only: bool = False,
    ) -> None:
        self._search = plan.search
        self._sampler = sampler
        self._starts = Starts(plan.start, portfolio)
        self._untuned_place = untuned_place(portfolio)
        self._is_pooled = is_pooled
        self._budgets = [plan.search.max_budget] if top_only else plan.search.budgets
        self._rungs = [Rung(plan.search.eta) for _ in self._budgets]
        self._top_rung = len(self._rungs) - 1
        self._running = 0

    def propose(self, trial: int, limits: Limits) -> Step | None:
        step = self._promotion(least_places=0)
        if not step and trial < steps.most_trials(self._search, limits):
            step = self._new_trial(trial)
        if not step and not self._running:
            # No more trials will come: the best of each rung goes on, however few it has.
            step = self._promotion(least_places=1)
        return step

    def add(self, job: TrialJob) -> None:
        self._running += 1
        if job.parent:
            self._rungs[job.rung - 1].take(job.trial)
        else:
            self._starts.add(job.config)
            self._sampler.add(job.config)

    def report(self, outcome: Outcome) -> list[int]:
        job = outcome.job
        self._running -= 1
        if job.config:  # The untuned booster is no point of the space.
            self._sampler.observe(outcome.observation(level=0 if self._is_pooled else job.budget))
        if outcome.has_failed or job.rung == self._top_rung:
            return [job.trial]
        return self._rungs[job.rung].report(outcome)

    def _new_trial(self, trial: int) -> Step | None:
        draw = self._starts.next(untuned_after=self._untuned_place)
        if not draw or not self._sampler.is_new(draw.config):
            draw = self._sampler.draw(Request(trial))
        if not draw:
            return None
        # The portfolio is known to be good, so it need not climb.
        rung = self._top_rung if draw.origin == "portfolio" else 0
        return Step(trial, self._budgets[rung], draw.config, draw.origin, rung=rung)

    def _promotion(self, least_places: int) -> Step | None:
        for rung in range(self._top_rung, 0, -1):
            trial = self._rungs[rung - 1].promotable(least_places)
            if trial is not None:
                return Step(trial, self._budgets[rung], rung=rung)
        return None
