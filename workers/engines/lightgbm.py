"""Train LightGBM."""

import json
from functools import lru_cache

import lightgbm
import numpy as np

from coord.boosters.lightgbm import Fitted, load
from coord.matrices import Matrix
from coord.record import Config
from workers.data import BINNINGS, STUDIES_KEPT, Tables
from workers.run import Run

MOST_BARREN = 30  # Rounds in a row with no split, after which there will be none.


def train(run: Run, tables: Tables) -> Fitted:
    # Parameters that shape the bins, such as max_bin, need data of their own.
    binning = json.dumps(lightgbm.Dataset(np.empty(0), params=run.params).get_params())
    sets = _binned(tables, tuple(run.training.data.categorical), binning, run.task.threads)
    for dataset in sets:
        # A resumed job leaves its scores behind. LightGBM would zero them, and then skip
        # boost_from_average.
        dataset.set_field("init_score", None)
        dataset.init_score = None
    return boost(run, *sets, {})


@lru_cache(STUDIES_KEPT * BINNINGS)
def _binned(
    tables: Tables, categorical: tuple[int, ...], binning: str, threads: int
) -> tuple[lightgbm.Dataset, lightgbm.Dataset]:
    params = {**json.loads(binning), "verbosity": -1, "num_threads": threads}
    train_set, valid_set = datasets(tables.train, tables.steering, list(categorical), params)
    return train_set.construct(), valid_set.construct()


def datasets(
    rows: Matrix, valid: Matrix, categorical: list[int], params: Config
) -> tuple[lightgbm.Dataset, lightgbm.Dataset]:
    # The raw rows stay, because resuming predicts on them.
    train_set = lightgbm.Dataset(
        rows.x, rows.y, params=params, categorical_feature=categorical, free_raw_data=False
    )
    valid_set = lightgbm.Dataset(
        valid.x,
        valid.y,
        reference=train_set,
        params=params,
        categorical_feature=categorical,
        free_raw_data=False,
    )
    return train_set, valid_set


def boost(
    run: Run, train_set: lightgbm.Dataset, valid_set: lightgbm.Dataset, network: Config
) -> Fitted:
    threads = run.task.threads
    latest = np.empty(0)

    def keep(predictions: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
        nonlocal latest
        latest = predictions
        return "unused", 0, False

    def predict() -> np.ndarray:
        booster.eval_valid(keep)  # The public way to LightGBM's running predictions.
        return latest

    booster = lightgbm.train(
        {**run.params, **network, "metric": "None", "num_threads": threads, "seed": run.seed},
        train_set,
        1,
        valid_sets=[valid_set],
        init_model=load(run.start).booster if run.start else None,
        keep_training_booster=True,
    )
    fitted, barren = Fitted(booster, threads), 0
    is_dropped = booster.current_iteration() == run.rounds
    while True:
        # LightGBM drops a round that finds no split. Counting it would misplace the best round.
        barren = barren + 1 if is_dropped else 0
        if barren == MOST_BARREN:
            run.converge(predict)
            return fitted
        if not is_dropped and (run.after_round(predict, lambda: fitted) or not run.rounds_left):
            return fitted
        is_dropped = booster.update() and booster.current_iteration() == run.rounds
