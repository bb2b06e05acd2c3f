"""How a study's score went over its search time, in figures that compare with each other."""

from dataclasses import dataclass, replace

from coord.schema import ModelResult, TrialJob
from coord.state import StudyState
from coord.state.clock import SearchClock
from coord.state.jobs import AnyJobState


@dataclass(frozen=True)
class Point:
    seconds: float  # Of search, when the job finished.
    value: float
    job: AnyJobState


@dataclass(frozen=True)
class History:
    jobs: list[Point]  # Each trial's job that was scored on all held-out rows.
    best_jobs: list[Point]  # The best of those, at each of their times.
    models: list[Point]  # Each selection of members, as if it had the last one's folds.
    has_moved_models: bool  # Some of those had other folds.
    trial_seconds: float  # When the last job of a trial ended. Refits may follow.

    @property
    def line(self) -> list[Point]:
        """The score that the search was trying to improve."""
        return self.best_jobs or self.models


def of(state: StudyState) -> History:
    seconds = _search_seconds(state)
    jobs = _job_points(state, seconds)
    # Where jobs are drawn, a model of one member would only repeat the best of them.
    fewest_members = 2 if jobs else 1
    models = _model_points(state, seconds, fewest_members)
    folds = {_folds(point.job.result) for point in models if point.job.result}
    trial_ends = [seconds[job.job.id] for job in state.search_jobs() if job.outcome]
    return History(
        jobs=jobs,
        best_jobs=_best_so_far(state, jobs),
        models=models,
        has_moved_models=len(folds) > 1,
        trial_seconds=max(trial_ends, default=0),
    )


def _job_points(state: StudyState, seconds: dict[str, float]) -> list[Point]:
    points = []
    for job_id, finished in seconds.items():
        job = state.jobs[job_id]
        # One fold's score shows little but how hard that fold is.
        if isinstance(job.job, TrialJob) and job.result and job.job.fold is None:
            points.append(Point(finished, job.result.value, job))
    return points


def _best_so_far(state: StudyState, jobs: list[Point]) -> list[Point]:
    points: list[Point] = []
    for point in jobs:
        if points and state.rank(points[-1].job) <= state.rank(point.job):
            points.append(replace(points[-1], seconds=point.seconds))
        else:
            points.append(point)
    return points


def _model_points(state: StudyState, seconds: dict[str, float], fewest_members: int) -> list[Point]:
    points = []
    for selection in state.selections:
        last = state.selections[-1].result
        assert last and selection.result
        value = _on_folds_of(last, selection.result)
        if value is not None and len(selection.result.members) >= fewest_members:
            points.append(Point(seconds[selection.job.id], value, selection))
    return points


def _search_seconds(state: StudyState) -> dict[str, float]:
    """Return the search time at which each job ended, by its id, the earliest first."""
    clock = SearchClock()
    seconds = {}
    ended = [job for job in state.jobs.values() if job.outcome]
    for job in sorted(ended, key=lambda job: job.finished or 0):
        if job.job.kind != "final":
            clock.add(job.started or 0, job.finished or 0)
        seconds[job.job.id] = clock.seconds()
    return seconds


def _on_folds_of(last: ModelResult, model: ModelResult) -> float | None:
    """Return a model's score as it compares with the last one's, or None if it cannot.

    Folds differ in how hard they are. What compares is a model's gain over the untuned booster
    on the same folds, so that is added to the untuned booster's last score.
    """
    if model.untuned is not None and last.untuned is not None:
        return model.value + (last.untuned - model.untuned)
    return model.value if _folds(model) == _folds(last) else None


def _folds(model: ModelResult) -> int:
    return max(member.scored_jobs for member in model.members)
