"""LightGBM's parameters and model format."""

from dataclasses import dataclass
from functools import cache

import lightgbm
import numpy as np

from coord import boosters
from coord.matrices import Matrix
from coord.plan import Training
from coord.record import Config

RESERVED = {
    "num_iterations": boosters.BUDGET,
    "early_stopping_round": boosters.STOPPING,
    "num_threads": boosters.THREADS,
    "device_type": boosters.DEVICE,
    "seed": boosters.SEED,
    "metric": boosters.METRIC,
    "num_class": boosters.CLASSES,
    "categorical_feature": "data.categorical lists the categories",
    **dict.fromkeys(
        ("machines", "machine_list_filename", "num_machines", "local_listen_port"),
        "resources.actors spreads a job over machines",
    ),
    # These would let a study read and write files on a worker.
    **dict.fromkeys(
        ("forcedsplits_filename", "forcedbins_filename", "parser_config_file", "output_model"),
        "workers read and write only the store",
    ),
}


@cache
def aliases() -> dict[str, str]:
    table = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    return {alias: name for name, names in table.items() for alias in names}


def complete(training: Training, params: Config) -> Config:
    # LightGBM gets its parameters as one line of NAME=VALUE words.
    if any("=" in str(value) for value in params.values()):
        raise ValueError('a value with "=" in it would set another parameter')
    params = boosters.implied("lightgbm", training, params)
    # With the filter, binned data that is kept for the next job rejects a lower min_data_in_leaf.
    return {"verbosity": -1, **params, "feature_pre_filter": False}


def refusal(training: Training, params: Config, sample: Matrix) -> str | None:
    try:
        data = lightgbm.Dataset(sample.x, sample.y, categorical_feature=training.data.categorical)
        lightgbm.train({**complete(training, params), "num_threads": 1}, data, 1)
    except (lightgbm.basic.LightGBMError, TypeError, ValueError) as error:
        return boosters.brief(error)
    return None


@dataclass(frozen=True)
class Fitted:
    booster: lightgbm.Booster
    threads: int

    def predict(self, x: np.ndarray, rounds: int | None = None) -> np.ndarray:
        return np.asarray(self.booster.predict(x, num_iteration=rounds or -1, n_jobs=self.threads))

    def save(self, rounds: int | None = None) -> bytes:
        return self.booster.model_to_string(num_iteration=rounds or -1).encode()


def load(content: bytes, threads: int = 0) -> Fitted:
    return Fitted(lightgbm.Booster(model_str=content.decode()), threads)
