"""A grid's studies side by side."""

from collections.abc import Sequence
from typing import Any

from coord.grids.steps import Step
from coord.state import JobState, StudyState, views


def finished_jobs(state: StudyState) -> list[JobState]:
    done = (job for job in state.search_jobs() if job.outcome)
    return sorted(done, key=lambda job: job.finished or 0)


def rows(
    steps: Sequence[Step], states: Sequence[StudyState], now: float, jobs: int | None
) -> list[dict[str, Any]]:
    """With `jobs`, each study is shown as it was when that many of its jobs had finished."""
    return [
        {"index": step.index, "study": step.signature, "keys": step.keys, "action": step.action}
        | _progress(step, state, now, jobs)
        for step, state in zip(steps, states, strict=True)
    ]


def _progress(step: Step, state: StudyState, now: float, jobs: int | None) -> dict[str, Any]:
    about = {"name": step.launch.resolved.settings.name, "metric": step.launch.resolved.plan.metric}
    if not state.exists:
        nothing = dict.fromkeys(["state", "reason", "seconds", "value"])
        return about | nothing | {"jobs": 0, "trials": 0, "metrics": {}}
    finished = finished_jobs(state)[:jobs]
    best: Any = views.best(state)
    if jobs is not None:
        leader = min((job for job in finished if job.result), key=state.rank, default=None)
        best = leader and leader.result
    return about | {
        "state": state.phase,
        "reason": state.ended.reason if state.ended else None,
        "jobs": len(finished),
        "trials": len({job.job.trial for job in finished}),
        "seconds": round(state.search_seconds(now), 1) if jobs is None else None,
        "value": best.value if best else None,
        "metrics": best.metrics if best else {},
    }


def cells(found: list[dict[str, Any]], with_action: bool) -> tuple[list[str], list[list[Any]]]:
    keys = list(found[0]["keys"]) if found else []
    names = ["action"] * with_action + ["state", "trials", "jobs", "seconds"]
    metrics = list(dict.fromkeys(row["metric"] for row in found))
    tests = [m for m in metrics if any(m in row["metrics"].get("test", {}) for row in found)]

    def line(row: dict[str, Any]) -> list[Any]:
        validation: dict[str, float] = next(iter(row["metrics"].values()), {})
        return [
            *(row["index"], row["study"][:8], *row["keys"].values(), *map(row.get, names)),
            *(row["value"] if name == row["metric"] else validation.get(name) for name in metrics),
            *(row["metrics"].get("test", {}).get(name) for name in tests),
        ]

    header = ["", "study", *keys, *names, *metrics, *(f"test {name}" for name in tests)]
    return header, list(map(line, found))
