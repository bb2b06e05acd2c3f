"""Train one small model to predict what a blend does, on made-up rows (Fakoor et al., 2020)."""

from collections.abc import Callable

import numpy as np

from coord import boosters
from coord.schema import DEFAULT_BOOSTER, Config, Training
from coord.schema.plan import BoosterPlan
from coord.storage import Matrix

ROUNDS = 500
PARAMS = {"num_leaves": 32, "learning_rate": 0.15, "min_data_in_leaf": 10, "feature_fraction": 0.8}
MADE_UP_ROWS, MOST_CELLS = 40_000, 2_000_000
MOST_REAL_ROWS = 60_000
# A made-up row is a real one, with a share of its cells between these from another.
LEAST_SWAPPED, MOST_SWAPPED = 0.05, 0.4


def params(training: Training) -> Config:
    """Return the student's parameters. Its objective takes the teacher's predictions as labels."""
    if training.task == "binary":
        return PARAMS | {"objective": "cross_entropy"}
    if boosters.link_of(training) == "exp":
        return PARAMS | {"objective": "poisson", "max_delta_step": 0.7}
    return PARAMS | {"objective": "regression"}


def student(
    training: Training, teach: Callable[[np.ndarray], np.ndarray], x: np.ndarray, threads: int
) -> boosters.Fitted:
    """Return a model of what `teach` predicts for those rows, and for others like them."""
    rows = _with_made_up_rows(x)
    own_params = params(training)
    alone = {DEFAULT_BOOSTER: BoosterPlan(params={}, names={})}
    training = training.model_copy(update={"boosters": alone, "defaults": {}, "relative_to": 0})
    labels = teach(rows)
    if training.log_labels or own_params["objective"] == "poisson":
        labels = np.maximum(labels, 0)
    own_params = boosters.module(DEFAULT_BOOSTER).complete(training, own_params)
    binned = boosters.bin(DEFAULT_BOOSTER, training, own_params, [Matrix(rows, labels)], threads)
    fit = boosters.start(DEFAULT_BOOSTER, own_params, [binned], None, threads, seed=0)
    for _ in range(ROUNDS):
        if not fit.step():
            break
    return boosters.load(DEFAULT_BOOSTER, fit.fitted.save(), threads)


def _with_made_up_rows(x: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    most_rows = MOST_CELLS // x.shape[1]
    count = min(MADE_UP_ROWS, most_rows)
    first, second = x[rng.integers(len(x), size=count)], x[rng.integers(len(x), size=count)]
    is_swapped = rng.random(first.shape) < rng.uniform(LEAST_SWAPPED, MOST_SWAPPED, (count, 1))
    real = x[rng.permutation(len(x))[: min(MOST_REAL_ROWS, most_rows)]]
    return np.concatenate([real, np.where(is_swapped, second, first)])
