"""Bin rows for LightGBM, and train on them round by round."""

import json
from functools import cache
from typing import Any

import lightgbm
import numpy as np

from coord.boosters.lightgbm import compat
from coord.boosters.lightgbm.compat import Dataset
from coord.boosters.lightgbm.models import Fitted
from coord.boosters.lightgbm.models import head as head
from coord.boosters.lightgbm.models import load as load
from coord.boosters.lightgbm.parameters import PARAMETERS
from coord.boosters.probing import brief
from coord.schema import Config, Training
from coord.storage import Matrix

PREDICTS_EXACTLY = True
MOST_SPLITLESS_ROUNDS = 30  # After this many in a row, there will be no split.


@cache
def aliases() -> dict[str, str]:
    return {alias: name for name, names in compat.aliases().items() for alias in names}


def complete(training: Training, params: Config) -> Config:
    # LightGBM gets its parameters as one line of NAME=VALUE words.
    if any("=" in str(value) for value in params.values()):
        raise ValueError('a value with "=" in it would set another parameter')
    return {"verbosity": -1, **PARAMETERS.implied(training, params), **PARAMETERS.always}


def refusal(training: Training, params: Config, sample: Matrix) -> str | None:
    try:
        params = complete(training, params)
        binned = bin(training, params, [sample], threads=1)
        start(params, binned, None, threads=1, seed=0).step()
    except (lightgbm.basic.LightGBMError, TypeError, ValueError) as error:
        return brief(error)
    return None


def binning(training: Training, params: Config) -> str:
    """Return the parameters that shape a Dataset, as JSON."""
    shaping = lightgbm.Dataset(np.empty(0), params=params).get_params()
    # LightGBM leaves the device out, but only a Dataset that was built for CUDA trains there.
    if "device_type" in params:
        shaping["device_type"] = params["device_type"]
    return json.dumps(shaping)


def dataset_options(training: Training, params: Config, threads: int) -> Config:
    """Return the keyword arguments that all of a job's Datasets share."""
    shaping = json.loads(binning(training, params))
    return {
        "params": shaping | {"verbosity": -1, "num_threads": threads},
        "categorical_feature": training.data.categorical,
        "free_raw_data": False,  # Resuming predicts on the raw rows.
    }


def dataset_of(rows: Matrix, options: Config, reference: Dataset | None = None) -> Dataset:
    """Return the rows as a Dataset, which has the bins of `reference` if there is one."""
    dataset = Dataset(
        rows.x,
        rows.y,
        reference,
        weight=rows.weight,
        group=rows.query_sizes,
        init_score=rows.margin,
        **options,
    )
    dataset.margin = rows.margin
    return dataset


def bin(training: Training, params: Config, sets: list[Matrix], threads: int) -> list[Dataset]:
    options = dataset_options(training, params, threads)
    train = dataset_of(sets[0], options)
    return [train, *(dataset_of(rows, options, train) for rows in sets[1:])]


class Fit:
    def __init__(self, params: Config, binned: list[Dataset], model: bytes | None) -> None:
        self._train, *self._valid = binned
        self._params = params | self._train.needs
        self._origin = load(model).booster if model else None
        self._rounds = self._origin.current_iteration() if self._origin else 0
        self._booster: Any = None
        for dataset in binned:
            # A resumed job leaves its scores behind. LightGBM would zero them, and then skip
            # boost_from_average.
            dataset.construct().set_field("init_score", dataset.margin)
            dataset.init_score = dataset.margin

    @property
    def fitted(self) -> Fitted:
        return Fitted(self._booster, self._params["num_threads"])

    def step(self) -> bool:
        # LightGBM drops a round that finds no split. Counting it would misplace the best round.
        for _ in range(MOST_SPLITLESS_ROUNDS):
            if self._booster is None:
                self._booster = self._train_first_round()
                may_be_dropped = True
            else:
                may_be_dropped = self._booster.update()
            if not may_be_dropped or self._booster.current_iteration() > self._rounds:
                self._rounds += 1
                return True
        return False

    def _train_first_round(self) -> lightgbm.Booster:
        return lightgbm.train(
            self._params,
            self._train,
            1,
            valid_sets=list(self._valid),
            init_model=self._origin,
            keep_training_booster=True,
        )

    def predict(self) -> list[np.ndarray]:
        by_set = []

        def keep(predictions: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            by_set.append(predictions)
            return "unused", 0, False

        self._booster.eval_valid(keep)  # The public way to LightGBM's running predictions.
        return by_set


def start(params: Config, binned: Any, model: bytes | None, threads: int, seed: int) -> Fit:
    return Fit({**params, "metric": "None", "num_threads": threads, "seed": seed}, binned, model)
