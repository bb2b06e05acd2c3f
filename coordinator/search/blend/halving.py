"""Successive halving with folds as rungs: a trial gets more folds while the model has use for it.

Its weight in the last selection decides, and not its own loss. Each selection is a job.
"""

import math
from dataclasses import dataclass
from statistics import fmean

from coord.schema import Config, Origin, SelectionJob, TrialJob
from coord.schema.recipes import without_unused
from coord.schema.results import Member
from coord.state import StudyState, Trial
from coord.state.fold import Work
from coordinator.search import steps
from coordinator.search.blend import ending
from coordinator.search.blend.refits import ExtraRefits
from coordinator.search.blend.trials import Trials
from coordinator.search.steps import Effort, Limits, Proposal, Search, Step

# Of all work, the share for new trials: those of the portfolio, and those drawn after it.
STARTS_SHARE, DRAWS_SHARE = 0.6, 0.3
LAST_SHARE = 0.15  # In this last part of the time, a trial starts only if a slot would be idle.
SELECTION_SHARE = 0.03
UNTIMED_RESULTS = 8  # Between two selections, where there is no clock to go by.
LAST_SELECTIONS = 3  # A last selection runs only if there is time for this many.
LONG_SECONDS = 1.5  # Behind jobs this long none is queued: it would be chosen a result too early.
LEAST_SECONDS = 0.5  # With less time left, a study counts as having used it.


@dataclass
class _Spent:
    seconds: float = 0
    rounds: float = 0

    def cost(self, limits: Limits) -> float:
        """Measured times count only with stop.seconds, so that any other study can be repeated."""
        return self.seconds if limits.seconds else self.rounds


class Halving(Search):
    has_baseline = False

    def __init__(self, state: StudyState) -> None:
        self._state, self._plan = state, state.training_plan
        self._trials = Trials(self._plan)
        self._refits = ExtraRefits(state, self._plan)
        self._on_first_rung, self._on_promotions = _Spent(), _Spent()

    def add(self, job: TrialJob) -> None:
        if job.fold == 0:
            self._trials.add(job)

    def report(
        self, job: TrialJob, loss: float | None, converged: bool, effort: Effort
    ) -> list[int]:
        spent = self._on_promotions if job.rung else self._on_first_rung
        spent.seconds += effort.seconds
        spent.rounds += effort.rounds
        if job.fold == 0:
            self._trials.observe(job, loss, effort.seconds)
        return [job.trial]

    def propose(self, trial: int, limits: Limits) -> Proposal | None:
        is_full = len(self._state.open) >= limits.slots
        if is_full and self._trials.seconds(limits) > LONG_SECONDS:
            return None
        # A job that has to queue starts when one of about its length has ended.
        seconds_left = limits.seconds_left / 2 if is_full else limits.seconds_left
        job: Proposal | None = None
        if self._is_selection_due(limits):
            job = self._selection()
        if not job and (limits.is_closing or self._refits.are_due(limits)):
            job = self._refits.next(limits)
        if not job and not limits.is_closing:
            job = self._next_fold(trial, limits, seconds_left)
        if not job and not self._state.open:
            job = self._last_job(limits)
        return job

    def stop_reason(self) -> str | None:
        if self._state.settings.has_limit or not self._plan.space:
            return None
        has_fixed_trials = self._trials.has_starts or self._plan.search.algorithm == "grid"
        return ending.reason(self._state, may_judge=not has_fixed_trials)

    def exhausted_reason(self, limits: Limits) -> str:
        for_two_trials = 2 * self._plan.first_rung * self._trials.seconds(limits)
        is_late = limits.seconds_left < max(for_two_trials, LEAST_SECONDS)
        if limits.seconds and (is_late or self._refits.are_due(limits)):
            return f"reached stop.seconds ({limits.seconds:g})"
        return super().exhausted_reason(limits)

    def _last_job(self, limits: Limits) -> Proposal | None:
        """Where no fold is left to train: a selection among all results, and its refits."""
        selection = None
        if limits.seconds_left > LAST_SELECTIONS * self._selection_seconds():
            selection = self._selection()
        return selection or self._refits.next(limits)

    def _next_fold(self, number: int, limits: Limits, seconds_left: float) -> Step | None:
        for trial in self._state.candidates.live.values():
            is_unjudged = len(trial.folds) < self._plan.first_rung
            if is_unjudged and not trial.has_failed and trial.job_seconds < seconds_left:
                return self._another_fold(trial)
        step = None
        if self._is_new_trial_due(limits):
            step = self._new_trial(number, limits, seconds_left)
        step = step or self._promotion(limits, seconds_left)
        return step or self._new_trial(number, limits, seconds_left)

    def _is_new_trial_due(self, limits: Limits) -> bool:
        """Say whether first rungs have had less than their share of the work."""
        if limits.seconds and limits.seconds_left <= LAST_SHARE * limits.seconds:
            return False
        first_rung = self._on_first_rung.cost(limits)
        promotions = self._on_promotions.cost(limits)
        for job in self._state.open.values():
            if not isinstance(job.job, TrialJob):
                continue
            cost = _fold_cost(self._state.candidates.trials[job.job.trial], limits)
            if not cost and limits.seconds:
                cost = self._trials.seconds(limits)
            if job.job.rung:
                promotions += cost
            else:
                first_rung += cost
        share = STARTS_SHARE if self._trials.has_starts else DRAWS_SHARE
        return first_rung <= share * (first_rung + promotions)

    def _new_trial(self, number: int, limits: Limits, seconds_left: float) -> Step | None:
        if number >= steps.most_trials(self._plan.search, limits):
            return None
        waves = max(1, math.ceil(self._plan.first_rung / limits.slots))
        if self._state.best and waves * self._trials.seconds(limits) > seconds_left:
            return None
        parents = [
            (self._state.jobs[member.job].job.config, member.weight) for member in self._members()
        ]
        drawn = self._trials.draw(number, parents, limits)
        if not drawn:
            return None
        config, origin = drawn
        return self._step(number, without_unused(config), origin, fold=0)

    def _promotion(self, limits: Limits, seconds_left: float) -> Step | None:
        """Give a fold to the member that gains most for its cost.

        One more fold takes about (weight / folds)² off the model's variance.
        """
        best, best_gain = None, -math.inf
        for member in self._members():
            trial = self._state.candidates.trials[member.trial]
            has_all_folds = len(trial.folds) >= self._plan.folds
            if has_all_folds or trial.has_failed or trial.job_seconds >= seconds_left:
                continue
            cost = max(_fold_cost(trial, limits), 1e-3)
            gain = member.weight / len(trial.folds) / cost**0.5
            if gain > best_gain:
                best, best_gain = trial, gain
        return self._another_fold(best) if best else None

    def _members(self) -> list[Member]:
        selected = self._state.selected
        return selected.members if selected else []

    def _another_fold(self, trial: Trial) -> Step:
        first = trial.first_job
        return self._step(trial.number, first.config, first.origin, fold=len(trial.folds))

    def _step(self, trial: int, config: Config, origin: Origin, fold: int) -> Step:
        rung = max(0, fold + 1 - self._plan.first_rung)
        return Step(trial, self._plan.search.max_budget, 0, rung, config, origin, fold=fold)

    def _selection_seconds(self) -> float:
        selections = self._state.selections
        return selections[-1].seconds if selections else 0

    def _work_at_last_selection(self) -> Work:
        return next(reversed(self._state.work_seen_by.values()), Work())

    def _is_selection_due(self, limits: Limits) -> bool:
        if not self._state.selections:
            return True
        now, then = self._state.work, self._work_at_last_selection()
        if not limits.seconds:
            results = now.trial_jobs + now.refits - then.trial_jobs - then.refits
            return results >= UNTIMED_RESULTS
        seconds = now.trial_seconds - then.trial_seconds
        return SELECTION_SHARE * seconds >= self._selection_seconds()

    def _selection(self) -> SelectionJob | None:
        """Return a selection, unless one is open or it would have nothing new."""
        state = self._state
        is_open = any(isinstance(job.job, SelectionJob) for job in state.open.values())
        if is_open or not state.best or state.work == self._work_at_last_selection():
            return None
        job_id = f"selection-{len(state.work_seen_by)}{state.tag}"
        return state.candidates.selection_job(job_id, is_final=False)


def _fold_cost(trial: Trial, limits: Limits) -> float:
    """Return what one of a trial's folds has cost on average, or 0 before the first has ended."""
    if limits.seconds:
        return trial.job_seconds
    rounds = [job.result.rounds for job in trial.folds.values() if job.result]
    return fmean(rounds) if rounds else 0
