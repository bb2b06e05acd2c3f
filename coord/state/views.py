"""A study's state in the shapes that the commands and the Python API promise."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coord.base import environment
from coord.base.record import Config
from coord.state.fold import JobState, StudyState

ROW_KEYS = (
    *("trial", "config", "budget", "state", "value", "worker", "attempt", "origin", "started"),
    *("finished", "cpu_seconds", "resumed_from", "bracket", "rung", "rounds", "best_round"),
    *("metrics", "booster_seconds", "error"),
)


@dataclass(frozen=True)
class Best:
    """Read its fields as attributes or as keys.

    `value` and `metrics` are those of the study's model, which may be an ensemble.
    """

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
    chosen = final.result if final and final.result else result
    trial = job.trial or 0
    return Best(trial, job.config, job.budget, chosen.value, chosen.metrics, result.best_round)


def members(state: StudyState) -> list[tuple[JobState, float]]:
    """The jobs in the study's ensemble with their weights, once it has one."""
    weights = state.final.result.weights if state.final and state.final.result else {}
    return [(state.jobs[job], weight) for job, weight in weights.items()]


def _ensemble(state: StudyState) -> dict[str, Any] | None:
    if not (found := members(state)) or not state.best or not state.best.result:
        return None
    keys = "trial", "budget", "value"
    listed = [{key: row(job)[key] for key in keys} | {"weight": weight} for job, weight in found]
    return {"members": listed, "single": state.best.result.value}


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
        "ensemble": _ensemble(state),
        "baseline": baseline.value if baseline else None,
        "counts": state.counts(),
        "seconds": round(state.search_seconds(now), 3),
        "comment": state.settings.comment,
        "provenance": _provenance(state),
    }


def _provenance(state: StudyState) -> dict[str, Any] | None:
    if not state.provenance:
        return None
    first, *later = (one.model_dump() for one in state.provenance)
    changes = [{key: value for key, value in one.items() if value != first[key]} for one in later]
    return first | {"git_saved": state.settings.snapshot is not None, "later": changes}


def rows(state: StudyState) -> list[dict[str, Any]]:
    return [row(job) for job in state.search_jobs()]


def row(state: JobState) -> dict[str, Any]:
    parts = [state, state.job, state.outcome, state.result]
    cells = dict.fromkeys(ROW_KEYS)
    for part in reversed(parts):
        cells |= {key: value for key, value in vars(part).items() if key in cells} if part else {}
    return cells
