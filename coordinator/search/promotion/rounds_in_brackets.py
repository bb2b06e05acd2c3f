"""Give the best trials more rounds as Hyperband does: in HpBandSter's brackets, one by one."""

from collections import deque
from typing import Any

import numpy as np
from hpbandster.core.dispatcher import Job as Run
from hpbandster.optimizers.iterations import SuccessiveHalving

from coord.sampling.protocol import Request, Sampler
from coord.sampling.starts import Starts
from coord.schema import Plan, TrialJob
from coordinator.search import steps
from coordinator.search.steps import Limits, Outcome, Search, Step


class Bracket(SuccessiveHalving):
    """Driven without `get_next_run`, which refills a rung with new trials when some crash."""

    def __init__(self, number: int, sizes: list[int], budgets: list[int], eta: float) -> None:
        super().__init__(number, sizes, budgets, config_sampler=None)
        self._eta = eta
        self._ids: dict[int, Any] = {}  # HpBandSter's id of each trial.
        self.promoted: deque[int] = deque()  # The trials to queue at this rung, best first.

    @property
    def has_vacancy(self) -> bool:
        return bool(self.stage == 0 and len(self._ids) < self.num_configs[0])

    def add(self, job: TrialJob) -> None:
        if job.rung == 0:
            self._ids[job.trial] = self.add_configuration(job.config, {})
        else:
            self.promoted.remove(job.trial)
        self._record(job.trial).status = "RUNNING"
        self.num_running += 1

    def report(self, outcome: Outcome) -> None:
        job = outcome.job
        run = Run(self._ids[job.trial], config=job.config, budget=job.budget)
        run.result = None if outcome.has_failed else {"loss": outcome.loss}
        self.register_result(run, skip_sanity_checks=True)

    def shrink(self) -> None:
        """Make do with the trials that the bracket has."""
        self.num_configs = steps.halved(len(self._ids), len(self.budgets), self._eta)

    def advance(self) -> list[int]:
        """Close the rung if all its jobs have reported, and return the trials left behind."""
        if self.num_running or self.promoted or self.has_vacancy:
            return []
        budget = self.budgets[self.stage]
        reviewed = self._trials_in("REVIEW")
        self.process_results()
        going_on = self._trials_in("QUEUED")
        going_on.sort(key=lambda trial: self._record(trial).results[budget]["loss"])
        self.promoted.extend(going_on)
        self.is_finished = not going_on
        return [trial for trial in reviewed if self._record(trial).status != "QUEUED"]

    def _record(self, trial: int) -> Any:
        return self.data[self._ids[trial]]

    def _trials_in(self, status: str) -> list[int]:
        return [trial for trial in self._ids if self._record(trial).status == status]

    def _advance_to_next_stage(self, config_ids: list[Any], losses: np.ndarray) -> np.ndarray:
        # Stable, so that ties go to the earlier trial on every machine that replays them.
        ranks = np.argsort(np.argsort(losses, kind="stable"))
        return np.asarray(ranks < self.num_configs[self.stage])


class Brackets(Search):
    def __init__(self, plan: Plan, sampler: Sampler) -> None:
        self._search = plan.search
        self._budgets = plan.search.budgets
        self._sampler = sampler
        self._starts = Starts(plan.start)
        self._open: dict[int, Bracket] = {}
        self._next_number = 0
        self._left_behind: list[int] = []  # Trials that `report` has yet to return.

    def propose(self, trial: int, limits: Limits) -> Step | None:
        promotion = self._promotion()
        if promotion:
            return promotion
        number = self._bracket_to_fill()
        if limits.iterations is not None and number >= limits.iterations:
            return None
        if limits.trials is None or trial < limits.trials:
            draw = self._starts.next() or self._sampler.draw(Request(trial))
            if draw:
                budget = self._budgets[number % len(self._budgets)]
                return Step(trial, budget, draw.config, draw.origin, bracket=number)
        # No more trials will come. A part-filled bracket still promotes its best.
        last = self._open.get(number)
        if last and not last.num_running and len(last.budgets) > 1:
            self._shrink(number)
            return self.propose(trial, limits)
        return None

    def add(self, job: TrialJob) -> None:
        if job.bracket == self._next_number:
            sizes = steps.bracket_sizes(self._search, job.bracket)
            budgets = self._budgets[-len(sizes) :]
            self._open[job.bracket] = Bracket(job.bracket, sizes, budgets, self._search.eta)
            self._next_number += 1
        # In a replay, a shrunk bracket shows only in what was queued after it.
        for number, bracket in list(self._open.items()):
            is_passed_over = number < job.bracket and job.rung == 0
            is_promoting = number == job.bracket and job.rung > 0
            if bracket.has_vacancy and (is_passed_over or is_promoting):
                self._shrink(number)
        self._open[job.bracket].add(job)
        if job.rung == 0:
            self._starts.add(job.config)
            self._sampler.add(job.config)

    def report(self, outcome: Outcome) -> list[int]:
        job = outcome.job
        self._sampler.observe(outcome.observation(level=job.budget))
        self._open[job.bracket].report(outcome)
        self._advance(job.bracket)
        left_behind = self._left_behind
        self._left_behind = []
        return left_behind

    def _promotion(self) -> Step | None:
        for number, bracket in self._open.items():
            if bracket.promoted:
                rung = bracket.stage
                return Step(bracket.promoted[0], bracket.budgets[rung], bracket=number, rung=rung)
        return None

    def _bracket_to_fill(self) -> int:
        for number, bracket in self._open.items():
            if bracket.has_vacancy:
                return number
        return self._next_number

    def _shrink(self, number: int) -> None:
        self._open[number].shrink()
        self._advance(number)

    def _advance(self, number: int) -> None:
        self._left_behind += self._open[number].advance()
        if self._open[number].is_finished:
            del self._open[number]
