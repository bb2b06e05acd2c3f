"""A study as HpBandSter's `json_result_logger` would have written it."""

import json
from typing import Any

from coord.schema import TrainingPlan, TrialJob
from coord.state import StudyState, TrialState

CONFIGS = "configs.json"
RESULTS = "results.json"
FILES = CONFIGS, RESULTS


def files(state: StudyState) -> dict[str, bytes]:
    """Return the two files by name. Losses are minimised, so a `max` metric is negated."""
    jobs = [job for job in state.comparable_jobs() if job.outcome]
    first_jobs: dict[int, TrialJob] = {}
    for job in jobs:
        first_jobs.setdefault(job.job.trial, job.job)
    configs = [
        [_id(first), first.config, {"model_based_pick": first.origin == "model"}]
        for first in first_jobs.values()
    ]

    def result_line(job: TrialState, budget: int) -> list[Any]:
        assert job.outcome
        times = {"submitted": job.started, "started": job.started, "finished": job.finished}
        result = None
        if job.result:
            result = {"loss": state.plan.loss(job.result.value), "info": job.result.metrics}
        return [_id(first_jobs[job.job.trial]), float(budget), times, result, job.outcome.error]

    results = [result_line(job, job.job.budget) for job in jobs]
    # HpBandSter seeks the best only at the top budget, where a booster would do no worse.
    top_budget = max((job.job.budget for job in jobs), default=0)
    if isinstance(state.plan, TrainingPlan) and state.best and state.best.job.budget < top_budget:
        results.append(result_line(state.best, top_budget))
    return {CONFIGS: _json_lines(configs), RESULTS: _json_lines(results)}


def _id(first_job: TrialJob) -> list[int]:
    """Return a trial's id, which in HpBandSter is three numbers."""
    return [first_job.bracket, 0, first_job.trial]


def _json_lines(rows: list[list[Any]]) -> bytes:
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()
