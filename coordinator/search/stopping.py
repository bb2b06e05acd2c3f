"""When a study stops."""

from coord.events import Ended, Stopping
from coord.state import StudyState

# A study whose first jobs all fail has something wrong with it.
FIRST_FAILURES = 5


def verdict(state: StudyState, now: float) -> Stopping | Ended | None:
    stop, failures = state.settings.stop, len(state.failures)
    allowed = {"continue": None, "stop": 1}.get(stop.on_error, stop.on_error)
    if failures >= (allowed or (FIRST_FAILURES if state.best is None else float("inf"))):
        return failure(state)
    if state.stopping:
        return None
    if state.best and state.best.result:
        loss = state.plan.loss
        if stop.target is not None and loss(state.best.result.value) <= loss(stop.target):
            return Stopping(reason=f"reached stop.target ({stop.target:g})")
        if stop.patience and state.since_best >= stop.patience:
            return Stopping(reason=f"no better result in stop.patience ({stop.patience}) trials")
    if stop.seconds and state.search_seconds(now) >= stop.seconds and _will_have_a_result(state):
        return Stopping(reason=f"reached stop.seconds ({stop.seconds:g})")
    return None


def exhausted(state: StudyState) -> Stopping | Ended:
    """Nothing is running, and the search has nothing to propose."""
    trials, iterations = state.settings.stop.trials, state.settings.iterations
    if state.best is None:
        return failure(state)
    if trials and state.trials >= trials:
        return Stopping(reason=f"reached stop.trials ({trials})")
    if iterations:
        return Stopping(reason=f"finished search.iterations ({iterations})")
    return Stopping(reason="tried every configuration in the space")


def failure(state: StudyState) -> Ended:
    if not state.failures or not (last := state.failures[-1].outcome):
        return Ended(state="failed", reason="no job finished in time. Raise stop.seconds.")
    count = len(state.failures)
    return Ended(state="failed", reason=f"{count} job(s) failed. The last said: {last.error}")


def _will_have_a_result(state: StudyState) -> bool:
    """A booster that is stopped reports what it has. A function cannot."""
    is_training = any(job.job.kind == "search" for job in state.running())
    return state.best is not None or (is_training and state.plan.training is not None)
