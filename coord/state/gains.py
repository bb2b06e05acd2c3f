"""What more time has gained a blend, by its selections, and what still more is likely to."""

from statistics import fmean

from coord.state.fold import StudyState
from coord.state.jobs import SelectionState

FEWEST_TRIALS = 8


def between(state: StudyState, earlier: SelectionState, later: SelectionState) -> float:
    """Return the share by which the loss fell, on the folds that both selections have scored.

    What the drawn trials may owe to luck does not count.
    """
    assert earlier.result and later.result
    before, after = [], []
    for old, new in zip(earlier.result.folds, later.result.folds, strict=False):
        if old is not None and new is not None:
            before.append(state.plan.loss(old) + earlier.result.luck)
            after.append(state.plan.loss(new) + later.result.luck)
    if not before or not fmean(before):
        return 0
    return (fmean(before) - fmean(after)) / abs(fmean(before))


def of_ten_times_more(state: StudyState) -> float | None:
    """Return the share of its score that ten times the work is likely to gain, if that can be told.

    If each doubling gains half of what the one before did, the next three together gain about as
    much as the last one.
    """
    has_folds_as_jobs = state.best and state.best.job.fold is not None
    if not has_folds_as_jobs or state.trials < FEWEST_TRIALS:
        return None
    # The final job may have left members out, for speed.
    selections = [job for job in state.selections if not job.job.is_final]
    half = state.work.trial_seconds / 2
    earlier = [job for job in selections if state.work_seen_by[job.job.id].trial_seconds <= half]
    if not earlier or earlier[-1] is selections[-1]:
        return None
    return round(max(0, between(state, earlier[-1], selections[-1])), 4)
