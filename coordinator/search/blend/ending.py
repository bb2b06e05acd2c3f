"""When a blend's search has done enough, and how long its end will take."""

from statistics import fmean

from coord.schema.events import BEAT_SECONDS
from coord.state import JobState, StudyState
from coord.state.bags import Bags
from coordinator.search import steps
from coordinator.search.steps import Limits

LEAST_GAIN = 0.002  # Over the last half of the trials, in a study with no limit.
LONGEST = 3600  # Seconds, in such a study.
FINAL_BLENDS = 2.5  # The final job takes as long as this many of the others.
HANDOVER_SECONDS, MODEL_SECONDS = 0.15, 0.02  # To end the study, and to pack one of its models.
MOST_RESERVE = 0.5  # Of stop.seconds. A table that is slower to read than this makes a study late.


def reserve(state: StudyState, bags: Bags, seconds: float) -> float:
    """The part of stop.seconds that is not for training."""
    blends = [job.seconds for job in bags.blends[-3:] if job.job.kind == "blend"]
    models = sum(len(member.jobs) for member in bags.members())
    ending = HANDOVER_SECONDS + FINAL_BLENDS * min(blends, default=0) + MODEL_SECONDS * models
    ending += BEAT_SECONDS / 2  # Until the folds that still run hear the order to stop.
    return min(ending + state.planning_seconds, MOST_RESERVE * seconds)


def reason(state: StudyState, bags: Bags, has_starts: bool) -> str | None:
    """Why no more folds should start, apart from the time and the number of trials."""
    if not bags.blend or not (result := (last := bags.blends[-1]).result):
        return None
    stop, loss, judged = state.settings.stop, state.plan.loss, _trials(last)
    if stop.target is not None and loss(result.value) <= loss(stop.target):
        return f"reached stop.target ({stop.target:g})"
    if stop.patience and judged - 1 - max(bags.blend.weights) >= stop.patience:
        return f"no better result in stop.patience ({stop.patience}) trials"
    if state.settings.has_limit or not state.plan.space:
        return None
    if state.search_seconds(last.finished or 0) > LONGEST:
        return "an hour has passed. Set stop.seconds to go on"
    earlier = [job for job in bags.blends if 1 < _trials(job) <= judged // 2]
    is_bagged = all(len(one.bag.done) >= len(bags.blend.folds) for one in bags.members()[:3])
    if earlier and is_bagged and not has_starts and state.plan.search.algorithm != "grid":
        then = (
            earlier[-1].result.blend.folds
            if earlier[-1].result and earlier[-1].result.blend
            else []
        )
        pairs = [pair for pair in zip(then, bags.blend.folds, strict=False) if None not in pair]
        before, now = (fmean(loss(pair[at] or 0) for pair in pairs or [(0, 0)]) for at in (0, 1))
        if before - now <= LEAST_GAIN * abs(before):
            count = judged - _trials(earlier[-1])
            return (
                f"more time stopped helping: the last {count} trials gained under {LEAST_GAIN:.1%}"
            )
    return None


def _trials(blend: JobState) -> int:
    return 1 + max(one.trial for one in blend.job.candidates)


def exhausted(state: StudyState, limits: Limits, is_late: bool) -> str:
    """Nothing is running, and there is nothing to start."""
    if not state.plan.space:
        return "ran the fixed params once"
    if limits.trials and state.trials >= limits.trials:
        return f"reached stop.trials ({limits.trials})"
    if state.trials >= steps.most_trials(state.plan.search, limits):
        return f"finished search.iterations ({limits.iterations})"
    if limits.seconds and is_late:
        return f"reached stop.seconds ({limits.seconds:g})"
    return "tried every configuration in the space"
