"""Whether more time would give a better model, in a sentence."""

from coord.outputs.reports import findings, history
from coord.state import StudyState
from coord.state.views import Summary

FEWEST_TRIALS = 8
LEAST_GAIN = 0.002  # As a share of the score. A search with no limit ends below this too.
EXHAUSTED = "tried every configuration"  # Starts the reason of a search that has nothing left.


def sentence(info: Summary, state: StudyState) -> str:
    """Say what the journal shows of it. A study with no result gets no sentence."""
    if not info.best:
        return ""
    if info.rows and "tried" not in info.rows and info.rows["used"] < info.rows["train"]:
        rows = f"{info.rows['used']:,} of train's {info.rows['train']:,} rows"
        return f"More time or memory would likely help: the model has learnt from only {rows}."
    has_tried_all = (info.reason or "").startswith(EXHAUSTED)
    if has_tried_all or state.plan.search.algorithm == "none":
        return "More time would not help this study: it has no other configuration to try."
    if info.outlook:
        return info.outlook
    trials = sum(1 for trial in state.candidates.trials.values() if trial.scored)
    if trials < FEWEST_TRIALS:
        return f"There are too few trials to tell whether more time would help: {trials} scored."
    return _from_second_half(info, history.of(state))


def _from_second_half(info: Summary, scores: history.History) -> str:
    """Judge by what the second half of the search's time has gained."""
    line = scores.line
    first_half = [point for point in line if point.seconds <= scores.trial_seconds / 2]
    if not first_half or first_half[-1] is line[-1]:
        return (
            "It is too early to tell whether more time would help: "
            "only one half of the search has scores to compare."
        )
    before = first_half[-1].value
    after = line[-1].value
    gain = info.gain(after, before)
    period = "the second half of the search"
    if gain <= 0:
        return f"More time is unlikely to help much: {period} did not improve {info.metric}."
    change = f"{period} improved {info.metric} by"
    if gain < LEAST_GAIN * abs(before):
        return f"More time is unlikely to help much: {change} under {LEAST_GAIN:.1%}."
    return f"More time may help: {change} {findings.size_of_gain(info, after, before)}."
