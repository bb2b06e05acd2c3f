"""A study as HpBandSter's `json_result_logger` would have written it."""

import json
from typing import Any

from coord.schema import TrainingPlan
from coord.state import JobState, StudyState

FILES = ("configs.json", "results.json")


def files(state: StudyState) -> dict[str, bytes]:
    """A trial's id is (bracket, 0, trial). Losses are minimised, so a `max` metric is negated."""
    jobs = [job for job in state.comparable_jobs() if job.outcome]
    firsts = {job.job.trial: job.job for job in reversed(jobs)}
    ids = {trial: [job.bracket, 0, trial] for trial, job in firsts.items()}
    configs = [
        [ids[trial], job.config, {"model_based_pick": job.origin == "model"}]
        for trial, job in reversed(firsts.items())
    ]

    def line(job: JobState, budget: int) -> list[Any]:
        assert job.outcome
        times = {"submitted": job.started, "started": job.started, "finished": job.finished}
        done = job.result
        result = done and {"loss": state.plan.loss(done.value), "info": done.metrics}
        return [ids[job.job.trial], float(budget), times, result, job.outcome.error]

    results = [line(job, job.job.budget) for job in jobs]
    # HpBandSter seeks the best only at the top budget, where a booster would do no worse.
    top = max((job.job.budget for job in jobs), default=0)
    if isinstance(state.plan, TrainingPlan) and state.best and state.best.job.budget < top:
        results.append(line(state.best, top))
    texts = ("".join(f"{json.dumps(row)}\n" for row in rows) for rows in (configs, results))
    return {name: text.encode() for name, text in zip(FILES, texts, strict=True)}
