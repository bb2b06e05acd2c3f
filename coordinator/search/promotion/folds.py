"""Give a trial more folds for as long as the model has use for it.

Its weight in the last selection decides, and not its own loss. Each selection is a job.
"""

import math

from coord.sampling.protocol import Parent, Sampler
from coord.schema import Config, Origin, SelectionJob, TrialJob
from coord.schema.recipes import without_unused
from coord.schema.results import Member
from coord.state import StudyState, Trial
from coord.state.fold import Work
from coordinator.search import costs, steps
from coordinator.search.costs import Cost
from coordinator.search.promotion import folds_ending
from coordinator.search.promotion.folds_refits import ExtraRefits
from coordinator.search.promotion.folds_trials import NewTrials
from coordinator.search.steps import Limits, Outcome, Proposal, Search, Step

# Of all work, the share for new trials: those of the portfolio, and those drawn after it.
PORTFOLIO_SHARE = 0.6
DRAWS_SHARE = 0.3
LAST_SHARE = 0.15  # In this last part of the time, a trial starts only if a slot would be idle.
# Where a fold takes over this share of stop.seconds, a slot would be idle for long. A trial then
# starts with time for only so much of its fold, since the first rounds learn most.
LONG_SHARE, LEAST_OF_A_FOLD = 0.2, 0.5
SELECTION_SHARE = 0.03  # Of the time that the folds take, what selections may take.
UNTIMED_RESULTS = 8  # Between two selections, where there is no clock to go by.
LAST_SELECTIONS = 3  # A last selection runs only if there is time for this many.
SPENT_SECONDS = 0.5  # With less time left, a study counts as having used it.


class MoreFolds(Search):
    has_baseline = False

    def __init__(self, state: StudyState, sampler: Sampler) -> None:
        self._state = state
        self._plan = state.training_plan
        self._new_trials = NewTrials(self._plan, sampler)
        self._refits = ExtraRefits(state, self._plan)
        self._spent_on_first_rung = Cost()
        self._spent_on_promotions = Cost()

    def add(self, job: TrialJob) -> None:
        if job.fold == 0:
            self._new_trials.add(job.config)

    def report(self, outcome: Outcome) -> list[int]:
        if outcome.job.rung:
            self._spent_on_promotions += outcome.cost
        else:
            self._spent_on_first_rung += outcome.cost
        if outcome.job.fold == 0:
            self._new_trials.observe(outcome)
        return [outcome.job.trial]

    def propose(self, trial: int, limits: Limits) -> Proposal | None:
        is_full = len(self._state.open) >= limits.slots
        if is_full and costs.is_too_long_to_queue_behind(self._new_trials.fold_seconds(limits)):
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
        is_grid = self._plan.search.algorithm == "grid"
        has_fixed_trials = is_grid or self._new_trials.starts.has_portfolio_left
        return folds_ending.reason(self._state, may_judge=not has_fixed_trials)

    def exhausted_reason(self, limits: Limits) -> str:
        for_two_trials = 2 * self._plan.first_rung * self._new_trials.fold_seconds(limits)
        is_late = limits.seconds_left < max(for_two_trials, SPENT_SECONDS)
        if limits.is_timed and (is_late or self._refits.are_due(limits)):
            return f"reached stop.seconds ({limits.seconds:g})"
        return super().exhausted_reason(limits)

    def _last_job(self, limits: Limits) -> Proposal | None:
        """Return a selection among all results, or a refit, where no fold is left to train."""
        selection = None
        if limits.seconds_left > LAST_SELECTIONS * self._selection_seconds():
            selection = self._selection()
        return selection or self._refits.next(limits)

    def _next_fold(self, number: int, limits: Limits, seconds_left: float) -> Step | None:
        """Complete a trial's first rung, or else start a new trial or promote a member."""
        for trial in self._state.candidates.live.values():
            is_unjudged = trial.next_fold < self._plan.first_rung
            if is_unjudged and _can_have_a_fold(trial, limits, seconds_left):
                return self._another_fold(trial)
        step = None
        if self._is_new_trial_due(limits):
            step = self._new_trial(number, limits, seconds_left)
        step = step or self._promotion(limits, seconds_left)
        if step:
            return step
        if self._new_trials.fold_seconds(limits) > LONG_SHARE * limits.seconds:
            seconds_left /= LEAST_OF_A_FOLD
        return self._new_trial(number, limits, seconds_left)

    def _is_new_trial_due(self, limits: Limits) -> bool:
        """Say whether first rungs have had less than their share of the work."""
        if limits.is_in_last(LAST_SHARE):
            return False
        first_rung = self._spent_on_first_rung.amount(limits.is_timed)
        promotions = self._spent_on_promotions.amount(limits.is_timed)
        for job in self._state.open.values():
            if not isinstance(job.job, TrialJob):
                continue
            trial = self._state.candidates.trials[job.job.trial]
            cost = costs.fold_cost(trial, limits.is_timed)
            if not cost and limits.is_timed:
                cost = self._new_trials.fold_seconds(limits)
            if job.job.rung:
                promotions += cost
            else:
                first_rung += cost
        share = PORTFOLIO_SHARE if self._new_trials.starts.has_portfolio_left else DRAWS_SHARE
        return first_rung <= share * (first_rung + promotions)

    def _new_trial(self, number: int, limits: Limits, seconds_left: float) -> Step | None:
        if number >= steps.most_trials(self._plan.search, limits):
            return None
        waves = max(1, math.ceil(self._plan.first_rung / limits.slots))
        if self._state.best and waves * self._new_trials.fold_seconds(limits) > seconds_left:
            return None
        draw = self._new_trials.draw(number, self._parents(), limits)
        if not draw:
            return None
        return self._step(number, without_unused(draw.config), draw.origin, fold=0)

    def _parents(self) -> list[Parent]:
        """Return the members to draw near, which are all but the untuned booster."""
        parents = []
        for member in self._members():
            config = self._state.candidates.trials[member.trial].first_job.config
            if config:
                parents.append(Parent(config, member.weight))
        return parents

    def _promotion(self, limits: Limits, seconds_left: float) -> Step | None:
        """Give a fold to the member that gains most for its cost.

        One more fold takes about (weight / folds)² off the model's variance.
        """
        gains: dict[Trial, float] = {}
        for member in self._members():
            trial = self._state.candidates.trials[member.trial]
            has_all_folds = trial.next_fold >= self._plan.folds
            if has_all_folds or not _can_have_a_fold(trial, limits, seconds_left):
                continue
            cost = max(costs.fold_cost(trial, limits.is_timed), costs.LEAST_SECONDS)
            gains[trial] = member.weight / trial.next_fold / cost**0.5
        if not gains:
            return None
        return self._another_fold(max(gains, key=gains.__getitem__))

    def _members(self) -> list[Member]:
        selected = self._state.selected
        return selected.members if selected else []

    def _another_fold(self, trial: Trial) -> Step:
        first = trial.first_job
        return self._step(trial.number, first.config, first.origin, fold=trial.next_fold)

    def _step(self, trial: int, config: Config, origin: Origin, fold: int) -> Step:
        rung = max(0, fold + 1 - self._plan.first_rung)
        return Step(trial, self._plan.search.max_budget, config, origin, rung=rung, fold=fold)

    def _selection_seconds(self) -> float:
        selections = self._state.selections
        return selections[-1].seconds if selections else 0

    def _work_at_last_selection(self) -> Work:
        return next(reversed(self._state.work_seen_by.values()), Work())

    def _is_selection_due(self, limits: Limits) -> bool:
        if not self._state.selections:
            return True
        now = self._state.work
        then = self._work_at_last_selection()
        if not limits.is_timed:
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
        return state.candidates.selection_job(state.new_selection_id("selection-"), is_final=False)


def _can_have_a_fold(trial: Trial, limits: Limits, seconds_left: float) -> bool:
    has_time = trial.job_seconds < seconds_left
    return has_time and not trial.has_failed and limits.can_train(trial.first_job.config)
