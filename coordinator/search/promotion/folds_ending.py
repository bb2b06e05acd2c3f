"""When the rule in folds.py ends a study that has no limit: once more time stops helping."""

from coord.state import SelectionState, StudyState, gains

LEAST_GAIN = 0.002  # Over the last half of the trials.
LONGEST_SECONDS = 3600
HEAVIEST = 3  # These members must have all their folds before the gain is judged.


def reason(state: StudyState, may_judge: bool) -> str | None:
    """Return why the study should end. Unless it `may_judge`, only its time can end it."""
    if not state.selections:
        return None
    last = state.selections[-1]
    if state.search_seconds(last.finished or 0) > LONGEST_SECONDS:
        return "an hour has passed. Set stop.seconds to go on"
    earlier = [job for job in state.selections if 1 < _trials(job) <= _trials(last) // 2]
    if not may_judge or not earlier or not _has_all_folds(state, last):
        return None
    if gains.between(state, earlier[-1], last) > LEAST_GAIN:
        return None
    count = _trials(last) - _trials(earlier[-1])
    return f"more time stopped helping: the last {count} trials gained under {LEAST_GAIN:.1%}"


def _trials(selection: SelectionState) -> int:
    """Return how many trials there were at a selection."""
    return 1 + max(candidate.trial for candidate in selection.job.candidates)


def _has_all_folds(state: StudyState, selection: SelectionState) -> bool:
    assert selection.result
    folds = len(selection.result.folds)
    return all(len(trial.scored) >= folds for trial in state.member_trials()[:HEAVIEST])
