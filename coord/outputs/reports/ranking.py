"""The one order in which every part of a report lists a study's trials."""

from dataclasses import dataclass

from coord.schema import Config, TrainingPlan, TrialResult
from coord.state import StudyState, Trial, TrialState


@dataclass(frozen=True)
class RankedTrial:
    job: TrialState  # Its best job, or that of its first fold.
    result: TrialResult  # That job's.
    value: float  # Its score alone: the mean of `scored_jobs` jobs.
    scored_jobs: int
    weight: float  # In the study's model.

    @property
    def number(self) -> int:
        return self.job.job.trial

    @property
    def config(self) -> Config:
        return self.job.job.config


def ranked_trials(state: StudyState) -> list[RankedTrial]:
    """Return the trials that have a score: the members by weight, then the others by score.

    So the first is the trial that `coord best` shows.
    """
    members = state.model.members if state.model else []
    weights = {member.trial: member.weight for member in members}
    places = {member.trial: place for place, member in enumerate(members)}

    def order(trial: Trial) -> tuple[float, ...]:
        return places.get(trial.number, len(places)), *state.candidates.trial_rank(trial)

    # A member may have more folds, but all trials are compared on those that each of them gets.
    compared = state.plan.first_rung if isinstance(state.plan, TrainingPlan) else 1
    scored = [trial for trial in state.candidates.trials.values() if trial.scored]
    return [
        RankedTrial(
            job=trial.scored[0],
            result=trial.results[0],
            value=trial.value(compared),
            scored_jobs=min(compared, len(trial.scored)),
            weight=weights.get(trial.number, 0),
        )
        for trial in sorted(scored, key=order)
    ]
