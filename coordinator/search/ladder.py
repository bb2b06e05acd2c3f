"""Successive halving that never waits for a rung to fill, so no slot is idle."""

from bisect import bisect_left, insort
from collections.abc import Sequence

from coord.sampling.samplers import RandomSampler
from coord.schema import Config, Plan, TrialJob
from coordinator.search import steps
from coordinator.search.steps import Effort, Limits, Search, Step

# From this many results on, a trial too far down its rung is given up, and its checkpoint with it.
SETTLED = 24


class Rung:
    def __init__(self, eta: float) -> None:
        self._eta = eta
        self._ranked: list[tuple[float, int]] = []
        self._waiting: list[tuple[float, int]] = []  # Those that more budget could improve.

    def report(self, trial: int, loss: float, may_go_on: bool) -> list[int]:
        insort(self._ranked, (loss, trial))
        if not may_go_on:
            return [trial, *self._give_up()]
        insort(self._waiting, (loss, trial))
        return self._give_up()

    def _give_up(self) -> list[int]:
        line = max(SETTLED, 1.5 * len(self._ranked) / self._eta)
        dropped = []
        while self._waiting and bisect_left(self._ranked, self._waiting[-1]) >= line:
            dropped.append(self._waiting.pop()[1])
        return dropped

    def promotable(self, at_least: int) -> int | None:
        places = max(at_least, int(len(self._ranked) / self._eta + 1e-9))
        if self._waiting and bisect_left(self._ranked, self._waiting[0]) < places:
            return self._waiting[0][1]
        return None

    def take(self, trial: int) -> None:
        index = next((i for i, (_, waiting) in enumerate(self._waiting) if waiting == trial), None)
        if index is not None:
            del self._waiting[index]


class Ladder(Search):
    """With `pooled`, the model sees each trial's latest loss, whatever its budget.

    A booster's job stops early, so its loss at a low budget is often its last word.
    """

    def __init__(
        self,
        plan: Plan,
        sampler: RandomSampler,
        portfolio: Sequence[Config] = (),
        pooled: bool = False,
        top_only: bool = False,
    ) -> None:
        self._search, self._sampler, self._portfolio = plan.search, sampler, portfolio
        self._pooled = pooled
        self._budgets = [plan.search.max_budget] if top_only else plan.search.budgets
        self._rungs = [Rung(plan.search.eta) for _ in self._budgets]
        self._start, self._running = plan.start, 0

    def propose(self, trial: int, limits: Limits) -> Step | None:
        if step := self._promotion(at_least=0):
            return step
        if trial < steps.most_trials(self._search, limits):
            # The user's own starts come before these, from the sampler.
            if 0 <= (place := trial - len(self._start)) < len(self._portfolio):
                top, config = len(self._budgets) - 1, self._portfolio[place]
                if config not in self._start:
                    return Step(trial, self._budgets[top], 0, top, config, "portfolio")
            if drawn := self._sampler.draw(trial):
                return Step(trial, self._budgets[0], 0, 0, *drawn)
        # No more trials will come: the best of each rung goes on, however few it has.
        return None if self._running else self._promotion(at_least=1)

    def _promotion(self, at_least: int) -> Step | None:
        for rung in reversed(range(1, len(self._rungs))):
            if (trial := self._rungs[rung - 1].promotable(at_least)) is not None:
                return Step(trial, self._budgets[rung], 0, rung)
        return None

    def add(self, job: TrialJob) -> None:
        self._running += 1
        if job.parent:
            self._rungs[job.rung - 1].take(job.trial)
        else:
            self._sampler.add(job.config)

    def report(
        self, job: TrialJob, loss: float | None, converged: bool, effort: Effort
    ) -> list[int]:
        self._running -= 1
        if job.config:  # The booster's defaults are no point of the space.
            self._sampler.observe(job.trial, job.config, 0 if self._pooled else job.budget, loss)
        if loss is None or job.rung == len(self._rungs) - 1:
            return [job.trial]
        return self._rungs[job.rung].report(job.trial, loss, may_go_on=not converged)
