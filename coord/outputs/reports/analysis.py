"""What a report says of a study, as plain numbers."""

from dataclasses import dataclass
from itertools import filterfalse, pairwise
from typing import Any

import numpy as np

from coord.schema import Dimension, ModelResult, TrialResult
from coord.state import JobState, StudyState
from coord.state.clock import SearchClock

FEWEST_TRIALS = 8  # For importances.
FEWEST_PAIRS = 3  # For a correlation.
MOST_ROWS = 2000


@dataclass(frozen=True)
class Point:
    job: JobState
    result: TrialResult | ModelResult
    seconds: float  # Of search, when it finished.
    best: float


def progress(state: StudyState) -> list[Point]:
    """Each result in the order that it came, with the study's best at that time.

    A blend's results are those of the jobs that weigh its members, and its best is the latest.
    """
    clock, leader, points = SearchClock(), None, []
    by_folds = any(job.job.fold is not None for job in state.search_jobs())
    ran = [job for job in state.jobs.values() if job.outcome and job.job.kind != "final"]
    for job in sorted(ran, key=lambda job: job.finished or 0):
        clock.add(job.started or 0, job.finished or 0)
        if job.result and job.job.kind == ("selection" if by_folds else "search"):
            leader = job if by_folds else min(leader or job, job, key=state.rank)
            assert leader.result
            points.append(Point(job, job.result, clock.seconds(), leader.result.value))
    if by_folds and state.final and (last := state.final.result):
        points.append(Point(state.final, last, clock.seconds(), last.value))
    return points


def is_carried_over(job: JobState) -> bool:
    """Its trial had stopped improving, so it repeats the rung below's result and trains nothing."""
    return job.job.kind == "search" and bool(job.job.parent and job.job.parent.result.converged)


def last_results(state: StudyState) -> list[JobState]:
    """Each trial's job at its highest budget, the best first."""
    done = sorted((j for j in state.comparable_jobs() if j.result), key=lambda job: job.job.budget)
    return sorted({job.job.trial: job for job in done}.values(), key=state.rank)


def position(dimension: Dimension, value: Any) -> float:
    """From 0 to 1 along the dimension."""
    if dimension.values:
        return dimension.place(value) / (len(dimension.values) - 1) if dimension.size != 1 else 0.5
    scale = np.log if dimension.log else float
    low, high, at = (scale(one or 0) for one in (dimension.low, dimension.high, value))
    return float(np.clip((at - low) / (high - low), 0, 1))


def positions(state: StudyState, jobs: list[JobState]) -> dict[str, np.ndarray]:
    """For each dimension that varies, where each job lies. NaN where it is inactive."""
    found: dict[str, np.ndarray] = {}
    for name, dimension in state.plan.space.items():
        configs = (job.job.config for job in jobs)
        column = np.array([position(dimension, c[name]) if name in c else np.nan for c in configs])
        found |= {name: column} if len(np.unique(column)) > 1 else {}
    return found


def importances(state: StudyState) -> dict[str, float]:
    """What shuffling each dimension costs a random forest that ranks the jobs, as shares.

    The forest is also given the budget, so that its effect is credited to no dimension. It is
    scored on jobs that it was not fitted to, so that noise earns nothing.
    """
    from scipy.stats import rankdata
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import GroupKFold

    jobs = [job for job in state.comparable_jobs() if job.result and job.job.config]
    jobs = jobs[:: 1 + len(jobs) // MOST_ROWS]
    trials, columns = [job.job.trial for job in jobs], positions(state, jobs)
    if len(set(trials)) < FEWEST_TRIALS or not columns:
        return {}
    x = np.nan_to_num(np.column_stack([*columns.values(), [j.job.budget for j in jobs]]), nan=-1)
    y = rankdata([job.result.value for job in jobs if job.result]) / len(jobs)
    costs, rng = np.zeros(len(columns)), np.random.default_rng(0)
    repeats = max(1, 500 // len(jobs))
    for fit, held_out in GroupKFold(4).split(x, y, trials):
        forest = RandomForestRegressor(30, max_features=0.7, random_state=0).fit(x[fit], y[fit])
        rows, truth = np.tile(x[held_out], (repeats, 1)), np.tile(y[held_out], repeats)
        usual = np.square(forest.predict(rows) - truth).mean()
        for index in range(len(columns)):
            shuffled = rows.copy()
            shuffled[:, index] = rng.choice(x[:, index], len(rows))
            costs[index] += np.square(forest.predict(shuffled) - truth).mean() - usual
    if not (total := np.maximum(costs, 0).sum()):
        return {}
    shares = zip(columns, np.maximum(costs, 0) / total, strict=True)
    return {name: float(share) for name, share in sorted(shares, key=lambda pair: -pair[1])}


def rank_agreement(state: StudyState) -> list[tuple[int, int, int, float]]:
    """For neighbouring budgets: the trials that ran at both, and their Spearman correlation.

    Where the search sets the learning rates, it gives rungs and not budgets: there a higher rung
    is a new trial of the same configuration, at a lower rate.
    """
    from scipy.stats import spearmanr

    values: dict[int, dict[object, float]] = {}
    for job in filterfalse(is_carried_over, state.search_jobs()):
        if job.result and state.is_paced:
            family = repr(sorted((job.job.config | {"learning_rate": 0}).items()))
            values.setdefault(job.job.rung, {})[family] = job.result.value
        elif job.result:
            values.setdefault(job.job.budget, {})[job.job.trial] = job.result.value
    found = []
    for low, high in pairwise(sorted(values)):
        pairs = [(values[low][key], v) for key, v in values[high].items() if key in values[low]]
        sides = list(zip(*pairs, strict=True))
        if len(pairs) >= FEWEST_PAIRS and all(len(set(side)) > 1 for side in sides):
            found.append((low, high, len(pairs), float(spearmanr(*sides).statistic)))
    return found


def lanes(state: StudyState) -> dict[tuple[str, int], list[JobState]]:
    """Each worker's jobs, in as few lanes as keep them apart."""
    found: dict[tuple[str, int], list[JobState]] = {}
    ran = (job for job in state.jobs.values() if job.started and job.finished and job.worker)
    for job in sorted(ran, key=lambda job: job.started or 0):
        lane = str(job.worker), 1
        while lane in found and (found[lane][-1].finished or 0) > (job.started or 0):
            lane = lane[0], lane[1] + 1
        found.setdefault(lane, []).append(job)
    return dict(sorted(found.items()))


def failures(state: StudyState) -> list[tuple[str, list[JobState]]]:
    """Each error with its jobs, the most common first."""
    by_error: dict[str, list[JobState]] = {}
    for job in state.failed():
        by_error.setdefault(str(job.outcome and job.outcome.error), []).append(job)
    return sorted(by_error.items(), key=lambda item: -len(item[1]))
