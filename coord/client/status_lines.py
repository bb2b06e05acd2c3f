"""How far a running study is, in words: for a terminal, a log and a notebook."""

from coord.state import StudyState, views


def stage(state: StudyState) -> str:
    if not state.has_started:
        return "Waiting"
    return "Finishing" if state.stopping else "Searching"


def best_score(state: StudyState) -> str | None:
    """Return the best score so far, with the digits that are shown."""
    value = state.value
    return None if value is None else f"{value:.6g}"


def share_done(state: StudyState, now: float) -> float | None:
    """Return the share that the study has used of its nearest limit, if it has one."""
    stop = state.settings.stop
    shares = []
    if stop.seconds:
        shares.append(state.search_seconds(now) / stop.seconds)
    if stop.trials:
        shares.append(state.trials / stop.trials)
    return max(shares, default=None)


def describe(state: StudyState, now: float, slots: int, waiting: str | None) -> list[str]:
    """Return a few lines on how far a study is."""
    if not state.has_started:
        return [f"Waiting: {waiting}" if waiting else "Waiting for a worker."]
    lines = [_describe_effort(state, now, slots)]
    if state.value is not None:
        lines.append(_describe_best(state, state.value))
    last_failure = state.failures[-1].outcome if state.failures else None
    if last_failure:
        lines.append(f"{len(state.failures)} failed, the last with: {last_failure.error}")
    if waiting:
        lines.append(f"Waiting: {waiting}")
    return lines


def _describe_effort(state: StudyState, now: float, slots: int) -> str:
    stop = state.settings.stop
    spent = state.search_seconds(now)
    clock = f"{stage(state)}: {spent:.0f} s"
    if stop.seconds and not state.stopping:
        clock += f", {max(0, stop.seconds - spent):.0f} s left"
    trials = f"{state.trials} of {stop.trials}" if stop.trials else str(state.trials)
    return f"{clock}, {trials} trial(s), {len(state.running())} of {slots} slots busy"


def _describe_best(state: StudyState, value: float) -> str:
    best = f"best {state.plan.metric} {best_score(state)}"
    untuned = views.baseline(state)
    if not untuned:
        return best
    gain = (state.plan.loss(untuned) - state.plan.loss(value)) / abs(untuned)
    if gain == 0:
        return f"{best}, as untuned"
    verdict = "better" if gain > 0 else "worse"
    return f"{best}, {abs(gain):.1%} {verdict} than untuned ({untuned:.6g})"
