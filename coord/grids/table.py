"""A grid's studies side by side."""

from collections.abc import Sequence
from typing import Any

from coord.grids.steps import Step
from coord.state import JobState, StudyState, views

SIGNATURE_DIGITS = 8

Row = dict[str, Any]  # What `coord grid --json` prints of a study.


def finished_jobs(state: StudyState) -> list[JobState]:
    """Return the search's jobs that have an outcome, in the order in which they got it."""
    done = (job for job in state.search_jobs() if job.outcome)
    return sorted(done, key=lambda job: job.finished or 0)


def rows(
    steps: Sequence[Step], states: Sequence[StudyState], now: float, jobs: int | None
) -> list[Row]:
    """Return a row for each study. With `jobs`, it is as it was when that many had finished."""
    return [_row(step, state, now, jobs) for step, state in zip(steps, states, strict=True)]


def _row(step: Step, state: StudyState, now: float, jobs: int | None) -> Row:
    resolved = step.launch.resolved
    row: Row = {
        "index": step.index,
        "study": step.signature,
        "keys": step.keys,
        "action": step.action,
        "name": resolved.settings.name,
        "metric": resolved.plan.metric,
        "state": None,
        "reason": None,
        "jobs": 0,
        "trials": 0,
        "seconds": None,
        "value": None,
        "metrics": {},
    }
    if not state.exists:
        return row
    finished = finished_jobs(state)[:jobs]
    row["state"] = state.phase
    row["jobs"] = len(finished)
    row["trials"] = len({job.job.trial for job in finished})
    if state.ended:
        row["reason"] = state.ended.reason
    best: Any
    if jobs is None:
        row["seconds"] = round(state.search_seconds(now), 1)
        best = views.best(state)
    else:
        leader = min((job for job in finished if job.result), key=state.rank, default=None)
        best = leader.result if leader else None
    if best:
        row["value"] = best.value
        row["metrics"] = best.metrics
    return row


def cells(studies: list[Row], with_action: bool) -> tuple[list[str], list[list[Any]]]:
    """Return the header and the lines of a table of those rows."""
    keys = list(studies[0]["keys"]) if studies else []
    fields = ["state", "trials", "jobs", "seconds"]
    if with_action:
        fields.insert(0, "action")
    metrics = list(dict.fromkeys(row["metric"] for row in studies))
    tested = [metric for metric in metrics if any(metric in _test(row) for row in studies)]
    header = ["", "study", *keys, *fields, *metrics, *(f"test {metric}" for metric in tested)]
    lines = []
    for row in studies:
        line = [row["index"], row["study"][:SIGNATURE_DIGITS], *row["keys"].values()]
        line += [row[field] for field in fields]
        line += [_validation(row).get(metric) for metric in metrics]
        line += [_test(row).get(metric) for metric in tested]
        lines.append(line)
    return header, lines


def _validation(row: Row) -> dict[str, float | None]:
    """Return the scores on the first set, which is the one that the search goes by."""
    scores: dict[str, float | None] = next(iter(row["metrics"].values()), {})
    return scores | {row["metric"]: row["value"]}


def _test(row: Row) -> dict[str, float]:
    scores: dict[str, float] = row["metrics"].get("test", {})
    return scores
