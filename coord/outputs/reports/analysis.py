"""What a study's trials show about its space and its rungs, as plain numbers."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from coord.schema import Config, Dimension, TrialJob
from coord.state import StudyState
from coord.state.jobs import AnyJobState

FEWEST_TRIALS = 8  # For importances.
FEWEST_PAIRS = 3  # For a correlation.
MOST_JOBS = 2000  # That a forest is fitted to.
FOREST_FOLDS = 4
FOREST_TREES = 30
SHUFFLED_ROWS = 500  # Few jobs are shuffled several times, to make about this many rows.


class Agreement(NamedTuple):
    """How alike two neighbouring rungs order the trials that ran at both."""

    low: int
    high: int
    trials: int
    correlation: float  # Spearman's.


def position(dimension: Dimension, value: Any) -> float:
    """Return where a value lies along its dimension, from 0 to 1."""
    if dimension.values:
        last_place = len(dimension.values) - 1
        return dimension.place(value) / last_place if last_place else 0.5
    scale = np.log if dimension.log else float
    low = scale(dimension.low or 0)
    high = scale(dimension.high or 0)
    return float(np.clip((scale(value or 0) - low) / (high - low), 0, 1))


def positions(state: StudyState, configs: Sequence[Config]) -> dict[str, np.ndarray]:
    """Return where each configuration lies along each dimension, or NaN if it does not set it."""
    columns = {}
    for name, dimension in state.plan.space.items():
        column = np.full(len(configs), np.nan)
        for index, config in enumerate(configs):
            if name in config:
                column[index] = position(dimension, config[name])
        columns[name] = column
    return columns


def varying(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: column for name, column in columns.items() if len(np.unique(column)) > 1}


def importances(state: StudyState) -> dict[str, float]:
    """Return what shuffling each dimension costs a random forest that ranks the jobs, as shares.

    The forest is also given the budget, so that its effect is credited to no dimension.
    """
    from scipy.stats import rankdata

    jobs = [job for job in state.comparable_jobs() if job.result and job.job.config]
    jobs = jobs[:: 1 + len(jobs) // MOST_JOBS]
    trials = [job.job.trial for job in jobs]
    columns = varying(positions(state, [job.job.config for job in jobs]))
    if len(set(trials)) < FEWEST_TRIALS or not columns:
        return {}
    budgets = [job.job.budget for job in jobs]
    x = np.nan_to_num(np.column_stack([*columns.values(), budgets]), nan=-1)
    y = rankdata([job.result.value for job in jobs if job.result]) / len(jobs)
    costs = np.maximum(_shuffling_costs(x, y, trials, len(columns)), 0)
    if not costs.any():
        return {}
    shares = zip(columns, (costs / costs.sum()).tolist(), strict=True)
    return dict(sorted(shares, key=lambda pair: -pair[1]))


def _shuffling_costs(x: np.ndarray, y: np.ndarray, trials: list[int], count: int) -> np.ndarray:
    """Return the squared error that shuffling adds, for each of the first `count` columns.

    A forest is scored on trials that it was not fitted to, so that noise earns nothing.
    """
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import GroupKFold

    rng = np.random.default_rng(0)
    repeats = max(1, SHUFFLED_ROWS // len(y))
    costs = np.zeros(count)
    for fitted, held_out in GroupKFold(FOREST_FOLDS).split(x, y, trials):
        forest = RandomForestRegressor(FOREST_TREES, max_features=0.7, random_state=0)
        forest.fit(x[fitted], y[fitted])
        rows = np.tile(x[held_out], (repeats, 1))
        truth = np.tile(y[held_out], repeats)
        usual_error = np.square(forest.predict(rows) - truth).mean()
        for column in range(count):
            shuffled = rows.copy()
            shuffled[:, column] = rng.choice(x[:, column], len(rows))
            costs[column] += np.square(forest.predict(shuffled) - truth).mean() - usual_error
    return costs


def has_rungs(state: StudyState) -> bool:
    """Say whether any trial has gone on to a second rung."""
    return any(job.job.rung or job.job.parent for job in state.comparable_jobs())


def is_carried_over(job: AnyJobState) -> bool:
    """Say whether a job only repeats the rung below's result, since that had stopped improving."""
    if not isinstance(job.job, TrialJob) or not job.job.parent:
        return False
    return job.job.parent.result.converged


def rank_agreement(state: StudyState) -> list[Agreement]:
    """Compare each budget with the next.

    Where the search sets the learning rates, it compares rungs and not budgets: there a higher
    rung is a new trial of the same configuration, at a lower rate.
    """
    from scipy.stats import spearmanr

    values: dict[int, dict[Hashable, float]] = defaultdict(dict)
    for job in state.comparable_jobs():
        if not job.result or is_carried_over(job):
            continue
        if state.is_paced:
            without_rate = repr(sorted((job.job.config | {"learning_rate": 0}).items()))
            values[job.job.rung][without_rate] = job.result.value
        else:
            values[job.job.budget][job.job.trial] = job.result.value

    agreements = []
    for low, high in pairwise(sorted(values)):
        shared = [trial for trial in values[high] if trial in values[low]]
        at_low = [values[low][trial] for trial in shared]
        at_high = [values[high][trial] for trial in shared]
        both_vary = len(set(at_low)) > 1 and len(set(at_high)) > 1
        if len(shared) >= FEWEST_PAIRS and both_vary:
            correlation = float(spearmanr(at_low, at_high).statistic)
            agreements.append(Agreement(low, high, len(shared), correlation))
    return agreements
