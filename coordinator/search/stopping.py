"""When a study stops."""

import math

from coord.schema import TrainingPlan
from coord.schema.events import BEAT_SECONDS, Ended, Stopping
from coord.schema.plan import TablePlan
from coord.state import StudyState
from coordinator.search import steps
from coordinator.search.blend import ending
from coordinator.search.steps import Limits

# A study whose first jobs all fail has something wrong with it.
FIRST_FAILURES = 5
# Of stop.seconds. The estimate errs high: it knows neither the members nor the free cores.
MOST_SCORING = 0.1
MOST_REFIT = 0.55  # Of stop.seconds.
LIKELY_MEMBERS = 3  # Of an ensemble.


def verdict(state: StudyState, now: float) -> Stopping | Ended | None:
    stop, failures = state.settings.stop, len(state.failures)
    allowed = {"continue": None, "stop": 1}.get(stop.on_error, stop.on_error)
    if failures >= (allowed or (FIRST_FAILURES if state.best is None else float("inf"))):
        return failure(state)
    if state.stopping or state.retrying:
        return None
    if state.best and state.best.result and not state.bags:  # A blend first ends its refits.
        loss = state.plan.loss
        if stop.target is not None and loss(state.best.result.value) <= loss(stop.target):
            return Stopping(reason=f"reached stop.target ({stop.target:g})")
        if stop.patience and state.since_best >= stop.patience:
            return Stopping(reason=f"no better result in stop.patience ({stop.patience}) trials")
    is_late = stop.seconds and seconds_left(state, now) <= 0
    if is_late and _will_have_a_result(state) and not _has_lost_a_refit(state, now):
        return Stopping(reason=f"reached stop.seconds ({stop.seconds:g})")
    return None


def seconds_left(state: StudyState, now: float) -> float:
    """Of stop.seconds, less the time for a refit, and for an ensemble to score the test set."""
    if not (seconds := state.settings.stop.seconds):
        return math.inf
    if state.bags:
        return seconds - ending.reserve(state, state.bags, seconds) - state.search_seconds(now)
    scoring = state.shortlist.row_seconds() * state.settings.test_rows
    reserve = min(scoring, MOST_SCORING * seconds) + min(_refit(state, now), MOST_REFIT * seconds)
    return seconds - reserve - state.search_seconds(now)


def _refit(state: StudyState, now: float) -> float:
    """Seconds, going by the best job or by a running one, which may yet be the best."""
    if not (isinstance(plan := state.plan, TrainingPlan) and plan.refit):
        return 0
    trials = (job for job in state.running() if job.job.kind == "search")
    fits = {
        job.job.trial: job.elapsed(state.alive_until(job, now)) + BEAT_SECONDS for job in trials
    }
    if (best := state.best) and best.result:
        resumed = best.job.parent.result.rounds if best.job.parent else 0
        fit = best.seconds * best.result.best_round / max(1, best.result.rounds - resumed)
        fits[best.job.trial] = fit + fits.get(best.job.trial, 0)  # It may have resumed.
    return (
        steps.REFIT_COST
        * max(fits.values(), default=0)
        * min(plan.ensemble, LIKELY_MEMBERS)
        / max(1, plan.training.data.folds)
    )


def exhausted(state: StudyState) -> Stopping | Ended:
    """Nothing is running, and the search has nothing to propose."""
    trials, iterations = state.settings.stop.trials, state.settings.iterations
    search = state.plan.search
    if state.best is None:
        return failure(state)
    if isinstance(state.plan, TablePlan):
        return Stopping(reason=f"went over its table to {state.plan.table_job} it")
    if search.algorithm == "none":
        return Stopping(reason="ran the fixed params once")
    if trials and state.trials >= trials:
        return Stopping(reason=f"reached stop.trials ({trials})")
    if iterations and state.trials >= steps.most_trials(search, Limits(None, iterations)):
        return Stopping(reason=f"finished search.iterations ({iterations})")
    if isinstance(state.plan, TrainingPlan) and state.plan.grows:
        within = " in the time left" * bool(state.settings.stop.seconds)
        return Stopping(reason=f"no larger fit is possible{within}")
    return Stopping(reason="tried every configuration in the space")


def failure(state: StudyState) -> Ended:
    if not state.failures or not (last := state.failures[-1].outcome):
        return Ended(state="failed", reason="no job finished in time. Raise stop.seconds.")
    count = len(state.failures)
    return Ended(state="failed", reason=f"{count} job(s) failed. The last said: {last.error}")


def _has_lost_a_refit(state: StudyState, now: float) -> bool:
    """A refit has no checkpoint. One whose worker is lost gets the time to start again."""
    for job in state.open.values():
        is_silent = job.state == "running" and state.alive_until(job, now) < now
        if job.job.kind == "refit" and (job.was_interrupted or is_silent):
            return True
    return False


def _will_have_a_result(state: StudyState) -> bool:
    """A booster that is stopped reports what it has. A function cannot."""
    if state.bags and state.training_plan.refit and state.best:
        refits = (bag.refit for bag in state.bags.live.values())
        return any(refit and refit.state != "queued" for refit in refits)
    is_training = any(job.job.kind == "search" for job in state.running())
    return state.best is not None or (is_training and isinstance(state.plan, TrainingPlan))
