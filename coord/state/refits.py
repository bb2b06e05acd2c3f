"""The job that trains a member again on all rows."""

from statistics import fmean

from coord.schema import Config, RefitJob, TrainingPlan
from coord.schema.jobs import FINAL
from coord.state.trials import Trial


def rounds(plan: TrainingPlan, trial: Trial) -> float:
    """Return the rounds of a trial's refit, at the trial's own learning rate."""
    rules, results = plan.members, trial.results
    usual = rules.refit_rounds * fmean(result.best_round for result in results)
    if not rules.drift_rounds:
        return usual
    by_latest_fold = rules.refit_rounds * results[-1].best_round  # Its rows are most like all rows.
    least = rules.drift_rounds * fmean(result.rounds for result in results)
    return max(usual, by_latest_fold, least)


def job(plan: TrainingPlan, trial: Trial, job_id: str, config: Config, budget: float) -> RefitJob:
    return RefitJob(
        id=job_id,
        trial=trial.number,
        config=config,
        budget=min(round(budget), plan.search.max_budget),
        rows=trial.first_job.rows,
        scored=trial.scored_models(),
    )


def final_job(plan: TrainingPlan, trial: Trial) -> RefitJob:
    """Return the refit that ships in place of a trial's scored models."""
    scored = trial.scored[0].job
    return job(plan, trial, f"{FINAL}refit-{scored.id}", scored.config, rounds(plan, trial))
