"""A study's state in the shapes that the commands and the Python API promise."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coord import environment
from coord.record import Config
from coord.state import JobState, StudyState

ROW_KEYS = (
    *("trial", "config", "budget", "state", "value", "worker", "attempt", "origin", "started"),
    *("finished", "cpu_seconds", "resumed_from", "bracket", "rung", "rounds", "best_round"),
    *("metrics", "booster_seconds", "error"),
)


@dataclass(frozen=True)
class Best:
    """Read its fields as attributes or as keys."""

    trial: int
    config: Config
    budget: int
    value: float
    metrics: dict[str, dict[str, float]]  # By set, then by metric.
    rounds: int  # In the model.

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


def folder(signature: str) -> Path:
    return environment.home() / "studies" / signature


def best(state: StudyState) -> Best | None:
    if not state.best or not (result := state.best.result):
        return None
    job, final = state.best.job, state.final
    metrics = final.result.metrics if final and final.result else result.metrics
    return Best(job.trial or 0, job.config, job.budget, result.value, metrics, result.best_round)


def summary(state: StudyState, now: float) -> dict[str, Any]:
    found = best(state)
    baseline = state.baseline.result if state.baseline else None
    return {
        "study": state.signature,
        "name": state.settings.name,
        "state": state.phase,
        "reason": state.ended.reason if state.ended else None,
        "folder": str(folder(state.signature)),
        "task": state.plan.training.task if state.plan.training else None,
        "metric": state.plan.metric,
        "direction": state.plan.direction,
        "best": vars(found) if found else None,
        "baseline": baseline.value if baseline else None,
        "counts": state.counts(),
        "seconds": round(state.search_seconds(now), 3),
    }


def rows(state: StudyState) -> list[dict[str, Any]]:
    return [_row(job) for job in state.search_jobs()]


def _row(state: JobState) -> dict[str, Any]:
    parts = [state, state.job, state.outcome, state.result]
    row = dict.fromkeys(ROW_KEYS)
    for part in reversed(parts):
        row |= {key: value for key, value in vars(part).items() if key in row} if part else {}
    return row
