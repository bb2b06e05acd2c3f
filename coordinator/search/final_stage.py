"""After the search: select the members, refit them, and let the final job calibrate and score.

The search ends early enough to leave time for all that.
"""

import math

from coord.schema import Job, TrainingPlan, TrialJob
from coord.schema.events import BEAT_SECONDS
from coord.schema.jobs import FINAL
from coord.state import StudyState, Trial, refits
from coordinator.search import costs

FINAL_SELECTIONS = 2.5  # The final job takes as long as this many other selections.
HANDOVER_SECONDS = 0.15  # To end the study.
MODEL_SECONDS = 0.02  # To pack one of its models.
STUDENT_SECONDS = 8  # To judge one, and to train the one that ships.
LIKELY_MEMBERS = 3  # Where several are allowed, and none has been selected yet.
REFIT_SLACK = 1.3  # A lighter member is lost if it has no time for its refit, so it gets more.

# Shares of stop.seconds. Where a part needs more than its share, the study is late.
MOST_FOR_ENDING = 0.5  # With reading the table.
MOST_FOR_SCORING = 0.1  # The estimate errs high: it knows neither the members nor the free cores.
MOST_FOR_REFITS = 0.55
MOST_FOR_STUDENT = 0.25
LATENESS = 0.05  # By which a study may be late, rather than lose a member.


def next_jobs(state: StudyState, now: float) -> list[Job]:
    """Return the jobs to queue, in a study that has stopped searching and runs nothing."""
    if state.training_plan.refit:
        if _needs_selection(state):
            job_id = state.new_selection_id(f"{FINAL}selection-")
            return [state.candidates.selection_job(job_id, is_final=False)]
        trials = _trials_to_refit(state, now)[: state.settings.max_parallel]
        if trials:
            return [refits.final_job(state.training_plan, trial) for trial in trials]
    return [state.candidates.selection_job(state.new_selection_id(FINAL), is_final=True)]


def reserve(state: StudyState, now: float) -> float:
    """Return the part of stop.seconds that the search must leave."""
    seconds = state.settings.stop.seconds
    if not seconds or not isinstance(state.plan, TrainingPlan):
        return 0
    for_refits = min(_refits_seconds(state, now), MOST_FOR_REFITS * seconds)
    return for_refits + _reserve_after_refits(state, seconds)


def reading_seconds(state: StudyState, seconds: float) -> float:
    """Return the part of a study's seconds that counts as spent on reading its table."""
    return min(state.planning_seconds, MOST_FOR_ENDING * seconds)


def _needs_selection(state: StudyState) -> bool:
    """Say whether there is a choice of members that no selection has made."""
    if len(state.candidates.ranked()) == 1:
        return False
    if not state.selections:
        return True
    seen = state.work_seen_by[state.selections[-1].job.id]
    return seen.trial_jobs < state.work.trial_jobs


def _trials_to_refit(state: StudyState, now: float) -> list[Trial]:
    """Return the members that lack a refit: the heaviest, and those that there is time for."""
    plan, members = state.training_plan, state.member_trials()
    seconds_left = _seconds_for_refits(state, now)
    chosen: list[Trial] = []
    for trial in filter(_lacks_refit, members):
        if trial is members[0]:
            seconds_left = max(seconds_left, _refit_seconds(plan, trial))
        seconds = [_refit_seconds(plan, other) for other in [*chosen, trial]]
        if costs.span(seconds, _slots(state)) <= seconds_left:
            chosen.append(trial)
    return chosen


def _seconds_for_refits(state: StudyState, now: float) -> float:
    seconds = state.settings.stop.seconds
    has_searched = state.work.trial_jobs > state.work_at_submit.trial_jobs
    if not seconds or not has_searched:  # Then the time went into an earlier submit's search.
        return math.inf
    allowed = (1 + LATENESS) * seconds
    return allowed - _reserve_after_refits(state, seconds) - state.search_seconds(now)


def _lacks_refit(trial: Trial) -> bool:
    return not trial.refit_model() and not trial.is_refit_refused


def _slots(state: StudyState) -> int:
    """Go by the journal, so that a coordinator that takes over decides the same."""
    return max(1, state.most_running)


def _refit_seconds(plan: TrainingPlan, trial: Trial) -> float:
    return costs.refit_seconds(plan, trial, refits.rounds(plan, trial))


def _refits_seconds(state: StudyState, now: float) -> float:
    """Return the time for the members' refits, or for that of a running job that may join them."""
    plan = state.training_plan
    if not plan.refit:
        return 0
    waiting = filter(_lacks_refit, state.member_trials())
    seconds = [_refit_seconds(plan, trial) for trial in waiting]
    seconds[1:] = [REFIT_SLACK * lighter for lighter in seconds[1:]]
    newcomer = _running_refit_seconds(state, now)
    if not state.selected:
        likely = min(plan.members.most, LIKELY_MEMBERS, state.trials)
        seconds = [max([newcomer, *seconds])] * likely
    return max(newcomer, costs.span(seconds, _slots(state)))


def _running_refit_seconds(state: StudyState, now: float) -> float:
    """Return the longest refit that a running job would need, if it were stopped now."""
    longest = 0.0
    for job in state.running():
        if not isinstance(job.job, TrialJob):
            continue
        seconds = job.elapsed(state.alive_until(job, now)) + BEAT_SECONDS
        if job.job.parent:
            seconds += state.candidates.trials[job.job.trial].job_seconds
        longest = max(longest, seconds / costs.models_in(state.training_plan, job.job))
    return costs.MORE_ROWS * longest


def _reserve_after_refits(state: StudyState, seconds: float) -> float:
    ending = _ending_seconds(state) + state.planning_seconds
    if state.training_plan.speed == "fast":
        ending += min(STUDENT_SECONDS, MOST_FOR_STUDENT * seconds)
    scoring = _scoring_seconds(state)
    return min(ending, MOST_FOR_ENDING * seconds) + min(scoring, MOST_FOR_SCORING * seconds)


def _ending_seconds(state: StudyState) -> float:
    """Return the time to stop, select and pack. Only selections during the search can tell it."""
    timed = [job.seconds for job in state.selections[-3:] if not job.job.id.startswith(FINAL)]
    if not timed or not state.model:
        return 0
    selections = FINAL_SELECTIONS + 1 if state.training_plan.refit else FINAL_SELECTIONS
    stopping = BEAT_SECONDS / 2  # Until the jobs that still run hear the order.
    packing = HANDOVER_SECONDS + MODEL_SECONDS * len(state.model.models)
    return stopping + selections * min(timed) + packing


def _scoring_seconds(state: StudyState) -> float:
    """Return the time for the members to predict the test set."""
    if not state.settings.test_rows:
        return 0
    seconds = [trial.results[0].bulk_row_seconds for trial in state.candidates.ranked()]
    if not seconds:
        return 0
    members = min(len(seconds), state.training_plan.members.most)
    return members * sum(seconds) / len(seconds) * state.settings.test_rows
