"""Hyperband: HpBandSter's successive halving, one bracket after another."""

from collections import deque
from typing import Any

import numpy as np
from hpbandster.core.dispatcher import Job as Run
from hpbandster.optimizers.iterations import SuccessiveHalving

from coord.sampling.samplers import RandomSampler
from coord.schema import Plan, TrialJob
from coordinator.search import steps
from coordinator.search.steps import Effort, Limits, Search, Step


class Bracket(SuccessiveHalving):
    """Driven without `get_next_run`, which refills a rung with new trials when some crash."""

    def __init__(self, number: int, sizes: list[int], budgets: list[int], eta: float) -> None:
        super().__init__(number, sizes, budgets, config_sampler=None)
        self._eta = eta
        self._ids: dict[int, Any] = {}
        self.promoted: deque[int] = deque()  # The trials to queue at this rung, best first.

    @property
    def has_vacancy(self) -> bool:
        return bool(self.stage == 0 and len(self._ids) < self.num_configs[0])

    def add(self, job: TrialJob) -> None:
        if job.rung == 0:
            self._ids[job.trial] = self.add_configuration(job.config, {})
        else:
            self.promoted.remove(job.trial)
        self.data[self._ids[job.trial]].status = "RUNNING"
        self.num_running += 1

    def report(self, job: TrialJob, loss: float | None) -> None:
        run = Run(self._ids[job.trial], config=job.config, budget=job.budget)
        run.result = None if loss is None else {"loss": loss}
        self.register_result(run, skip_sanity_checks=True)

    def shrink(self) -> None:
        """Make do with the trials that the bracket has."""
        self.num_configs = steps.halved(len(self._ids), len(self.budgets), self._eta)

    def advance(self) -> list[int]:
        """Close the rung if all its jobs have reported. Returns the trials left behind."""
        if self.num_running or self.promoted or self.has_vacancy:
            return []
        budget = self.budgets[self.stage]
        trials = {t: self.data[i] for t, i in self._ids.items() if self.data[i].status == "REVIEW"}
        self.process_results()
        going_on = [trial for trial, datum in trials.items() if datum.status == "QUEUED"]
        self.promoted.extend(sorted(going_on, key=lambda t: trials[t].results[budget]["loss"]))
        self.is_finished = not going_on
        return [trial for trial, datum in trials.items() if datum.status != "QUEUED"]

    def _advance_to_next_stage(self, config_ids: list[Any], losses: np.ndarray) -> np.ndarray:
        # Stable, so that ties go to the earlier trial on every machine that replays them.
        ranks = np.argsort(np.argsort(losses, kind="stable"))
        return np.asarray(ranks < self.num_configs[self.stage])


class Brackets(Search):
    def __init__(self, plan: Plan, sampler: RandomSampler) -> None:
        self._search, self._sampler = plan.search, sampler
        self._budgets = plan.search.budgets
        self._open: dict[int, Bracket] = {}
        self._count = 0
        self._left_behind: list[int] = []

    def propose(self, trial: int, limits: Limits) -> Step | None:
        for number, bracket in self._open.items():
            if bracket.promoted:
                rung = bracket.stage
                return Step(bracket.promoted[0], bracket.budgets[rung], number, rung)
        number = next((n for n, bracket in self._open.items() if bracket.has_vacancy), self._count)
        if limits.iterations is not None and number >= limits.iterations:
            return None
        may_draw = limits.trials is None or trial < limits.trials
        if may_draw and (drawn := self._sampler.draw(trial)):
            return Step(trial, self._budgets[number % len(self._budgets)], number, 0, *drawn)
        # No more trials will come. A part-filled bracket still promotes its best.
        last = self._open.get(number)
        if last and not last.num_running and len(last.budgets) > 1:
            self._shrink(number)
            return self.propose(trial, limits)
        return None

    def add(self, job: TrialJob) -> None:
        if job.bracket == self._count:
            sizes = steps.bracket_sizes(self._search, job.bracket)
            budgets = self._budgets[-len(sizes) :]
            self._open[job.bracket] = Bracket(job.bracket, sizes, budgets, self._search.eta)
            self._count += 1
        # In a replay, a shrunk bracket shows only in what was queued after it.
        for number, bracket in list(self._open.items()):
            is_passed = number < job.bracket and job.rung == 0
            if bracket.has_vacancy and (is_passed or (number == job.bracket and job.rung > 0)):
                self._shrink(number)
        self._open[job.bracket].add(job)
        self._sampler.add(job.config)

    def report(
        self, job: TrialJob, loss: float | None, converged: bool, effort: Effort
    ) -> list[int]:
        self._sampler.observe(job.trial, job.config, job.budget, loss)
        self._open[job.bracket].report(job, loss)
        self._advance(job.bracket)
        left_behind, self._left_behind = self._left_behind, []
        return left_behind

    def _shrink(self, number: int) -> None:
        self._open[number].shrink()
        self._advance(number)

    def _advance(self, number: int) -> None:
        self._left_behind += self._open[number].advance()
        if self._open[number].is_finished:
            del self._open[number]
