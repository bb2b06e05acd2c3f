"""When a study stops."""

import math

from coord.schema import RefitJob, TrainingPlan, TrialJob
from coord.schema.events import Ended, Stopping
from coord.schema.jobs import is_of_final_stage
from coord.schema.plan import TablePlan
from coord.state import StudyState
from coordinator.search import final_stage, steps
from coordinator.search.steps import Limits, Search

# A study whose first jobs all fail has something wrong with it.
FIRST_FAILURES = 5


def verdict(state: StudyState, search: Search, now: float) -> Stopping | Ended | None:
    """Return the event that stops the search, if it is to stop now."""
    if len(state.failures) >= _failures_allowed(state):
        return failure(state)
    if state.stopping or state.retrying:
        return None
    reached = reason(state, search)
    if reached and not _may_add_refits(state):
        return Stopping(reason=reached)
    is_late = seconds_left(state, now) <= 0
    if is_late and _will_have_a_result(state) and not _has_lost_a_refit(state, now):
        return Stopping(reason=f"reached stop.seconds ({state.settings.stop.seconds:g})")
    return None


def reason(state: StudyState, search: Search) -> str | None:
    """Return why no more trials are needed, apart from the time and their number."""
    # One fold's score is not the model's.
    if not state.best or (state.best.job.fold is not None and not state.selected):
        return None
    stop, loss = state.settings.stop, state.plan.loss
    assert state.value is not None
    if stop.target is not None and loss(state.value) <= loss(stop.target):
        return f"reached stop.target ({stop.target:g})"
    if stop.patience and state.trials_without_gain >= stop.patience:
        return f"no better result in stop.patience ({stop.patience}) trials"
    return search.stop_reason()


def seconds_left(state: StudyState, now: float) -> float:
    """Return what the search has left of stop.seconds."""
    seconds = state.settings.stop.seconds
    if not seconds:
        return math.inf
    return seconds - final_stage.reserve(state, now) - state.search_seconds(now)


def exhausted(state: StudyState, search: Search, limits: Limits) -> Stopping | Ended:
    """Return the event for a study in which nothing runs, and the search proposes nothing."""
    if state.best is None:
        return failure(state)
    return Stopping(reason=reason(state, search) or _exhausted_reason(state, search, limits))


def failure(state: StudyState) -> Ended:
    last = state.failures[-1].outcome if state.failures else None
    if not last:
        return Ended(state="failed", reason="no job finished in time. Raise stop.seconds.")
    count = len(state.failures)
    return Ended(state="failed", reason=f"{count} job(s) failed. The last said: {last.error}")


def _exhausted_reason(state: StudyState, search: Search, limits: Limits) -> str:
    if isinstance(state.plan, TablePlan):
        return f"went over its table to {state.plan.table_job} it"
    if state.plan.search.algorithm == "none":
        return "ran the fixed params once"
    if limits.trials and state.trials >= limits.trials:
        return f"reached stop.trials ({limits.trials})"
    if state.trials >= steps.most_trials(state.plan.search, limits):
        return f"finished search.iterations ({limits.iterations})"
    return search.exhausted_reason(limits)


def _failures_allowed(state: StudyState) -> float:
    """Return the number of failed jobs at which the study fails."""
    on_error = state.settings.stop.on_error
    if on_error == "stop":
        return 1
    if on_error and on_error != "continue":
        return on_error
    return FIRST_FAILURES if state.best is None else math.inf


def _may_add_refits(state: StudyState) -> bool:
    """Refits that ship beside the folds are part of the search, which ends once it has them."""
    return isinstance(state.plan, TrainingPlan) and state.plan.refit_weight > 0


def _has_lost_a_refit(state: StudyState, now: float) -> bool:
    """A refit has no checkpoint. One whose worker is lost gets the time to start again."""
    for job in state.open.values():
        if is_of_final_stage(job.job.id):  # It runs after the stop, and so needs no delay.
            continue
        is_silent = job.state == "running" and state.alive_until(job, now) < now
        if isinstance(job.job, RefitJob) and (job.was_interrupted or is_silent):
            return True
    return False


def _will_have_a_result(state: StudyState) -> bool:
    """A booster that is stopped reports what it has. A function cannot."""
    if state.best:
        return True
    is_running = any(isinstance(job.job, TrialJob) for job in state.running())
    return is_running and isinstance(state.plan, TrainingPlan)
