"""A study's summary as `submit` and `info` print it: rows of a title and a text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coord.state.views import Best, Expected, Member, Row, Speed, Summary

Rows = Iterator[tuple[str, Any]]


def rows(info: "Summary", job: "Row | None" = None) -> list[tuple[str, Any]]:
    """Return the summary's rows, with one for `job` if that is given."""
    listed = list(_study_rows(info))
    if info.expected:
        listed += _expected_rows(info, info.expected)
    if info.best:
        listed += _model_rows(info, info.best)
    listed += _commit_rows(info)
    if job:
        text = f"trial {job.trial}, budget {job.budget}: {job.state}"
        if job.worker:
            text += f" on {job.worker}"
        listed.append(("job", text))
    if has_ended(info):
        listed.append(("folder", info.folder))
    return listed


def has_ended(info: "Summary") -> bool:
    return info.state not in ("queued", "running")


def members(info: "Summary") -> "list[Member]":
    """Return the members that the summary lists. It need not list a model's only one."""
    return info.ensemble.members if info.ensemble else []


def _study_rows(info: "Summary") -> Rows:
    yield "study", f"{info.study} ({info.name})" if info.name else info.study
    yield "state", f"{info.state}: {info.reason}" if info.reason else info.state
    if info.comment:
        yield "comment", info.comment
    if info.waiting:
        yield "waiting", info.waiting
    job_counts = dict(info.counts)
    trials = job_counts.pop("trials")
    jobs = ", ".join(f"{count} {phase}" for phase, count in job_counts.items() if count)
    yield "search", f"{trials} trials in {info.seconds:.0f} s. Jobs: {jobs or 'none'}"
    if info.nameserver and not has_ended(info):
        yield "nameserver", f"{info.nameserver.host}:{info.nameserver.port}"
        yield "run id", info.nameserver.run_id
        yield "credentials", info.nameserver.credentials


def _expected_rows(info: "Summary", expected: "Expected") -> Rows:
    interval = f"{expected.coverage}: {expected.low:.4g} to {expected.high:.4g}"
    text = f"{info.metric} {expected.value:.4g} on {expected.about} ({interval})"
    yardsticks = {"a constant": expected.constant, "untuned": expected.untuned}
    known = [f"{name} {value:.4g}" for name, value in yardsticks.items() if value is not None]
    if known:
        text += f"; {', '.join(known)}"
    yield "expected", text
    if expected.constant is not None and info.gain(expected.value, expected.constant) <= 0:
        yield "", "That is no better than predicting the same for every row."
    folds = info.ensemble.folds if info.ensemble else []
    if len(folds) > 1:
        yield "by fold", " ".join("-" if value is None else f"{value:.4g}" for value in folds)


def _model_rows(info: "Summary", best: "Best") -> Rows:
    score = f"{info.metric} {best.value:.6g}"
    has_several_members = len(members(info)) > 1
    if has_several_members:
        shares = ", ".join(f"{member.trial} ({member.weight:.0%})" for member in members(info))
        yield "blend", f"{score} from trials {shares}"
    else:
        size = f"{best.rounds} rounds" if info.task else f"budget {best.budget}"
        yield "best", f"{score} (trial {best.trial}, {size})"
    if info.refused_refits:
        trials = ", ".join(map(str, info.refused_refits))
        reason = f"on all rows, trial {trials} disagreed with what was scored"
        yield "refit", f"not shipped: {reason}. The scored models ship instead"
    if info.rows:
        yield "rows", _describe_rows(info.rows)
    if info.baseline is not None:
        name = "the blend" if has_several_members else "best"
        yield "untuned", _describe_untuned(info, info.baseline, name, best.value)
    if info.outlook and has_ended(info):
        yield "outlook", info.outlook
    yield from _decision_rows(info)
    if not has_several_members:
        yield "config", best.config or "the booster's defaults"
    yield from best.metrics.items()


def _describe_rows(counts: dict[str, int]) -> str:
    text = f"trained on {counts['used']:,} of train's {counts['train']:,}"
    if "tried" in counts:
        return f"{text}. A fit on {counts['tried']:,} scored no better"
    if counts["used"] < counts["train"]:
        return f"{text}. More time, or a worker with more memory, gives it more"
    return text


def _describe_untuned(info: "Summary", untuned: float, name: str, value: float) -> str:
    # The expected row has another score of the untuned booster, so this one says what it is on.
    text = f"{info.metric} {untuned:.6g} on the held-out rows"
    gain = info.gain(value, untuned)
    if not gain or not untuned:
        return text
    verdict = "better" if gain > 0 else "worse"
    return f"{text} ({name} is {abs(gain / untuned):.1%} {verdict})"


def _decision_rows(info: "Summary") -> Rows:
    """Yield what the final job decided beside the members: a threshold, and a size for speed."""
    if isinstance(info.threshold, list):
        yield "threshold", f"each class has its own, tuned for {info.metric}"
    elif info.threshold is not None:
        yield "threshold", f"a row is positive above a probability of {info.threshold:.4g}"
    if info.speed and (info.speed.times_as_fast > 1 or info.speed.is_student):
        yield "speed", _describe_speed(info, info.speed)
    if info.latency_ms and info.max_latency_ms:
        text = f"{info.latency_ms:.2g} ms for one row"
        if info.latency_ms > info.max_latency_ms:
            text += f". Not even the fastest trial meets the limit of {info.max_latency_ms:g} ms"
        yield "latency", text


def _describe_speed(info: "Summary", speed: "Speed") -> str:
    what = "one model that learnt from this blend" if speed.is_student else "part of the best blend"
    best = f"{info.metric} {speed.best_value:.4g}"
    return (
        f"{what} ships, and predicts about {speed.times_as_fast:g} times as fast. "
        f"With final.speed=best, expect {best}"
    )


def _commit_rows(info: "Summary") -> Rows:
    provenance = info.provenance
    if not provenance or not provenance.commit:
        return
    if provenance.dirty:
        tree = "dirty"
    elif provenance.git_saved:
        tree = "saved"
    else:
        tree = "clean"
    yield "commit", f"{provenance.commit[:12]} ({tree})"
