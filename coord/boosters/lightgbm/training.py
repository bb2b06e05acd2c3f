"""LightGBM's parameters and model format."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

import lightgbm
import numpy as np

from coord import boosters
from coord.base.record import Config
from coord.schema.plan import Training
from coord.storage.matrices import LARGEST, Matrix

MOST_BARREN = 30  # Rounds in a row with no split, after which there will be none.

# With the filter, binned data that is kept for the next job rejects a lower min_data_in_leaf.
ALWAYS = {"feature_pre_filter": False}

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
    # LightGBM would accept the rest, and ignore them.
    "label_column": "data.label names the label",
    "weight_column": "data.weight names the weights",
    "group_column": "data.group names the queries",
    "ignore_column": "data.drop leaves columns out",
    "header": "data.columns names the columns of a file with no header",
    **dict.fromkeys(("data", "valid"), "the data section names the tables"),
    **dict.fromkeys(("first_metric_only", "early_stopping_min_delta"), boosters.STOPPING),
    **dict.fromkeys(("eval_at", "metric_freq", "is_provide_training_metric"), boosters.METRIC),
    **dict.fromkeys(
        ("task", "config", "input_model", "output_result", "snapshot_freq", "save_binary"),
        "it belongs to LightGBM's own command line",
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
    return {"verbosity": -1, **params, **ALWAYS}


def refusal(training: Training, params: Config, sample: Matrix) -> str | None:
    try:
        params = complete(training, params)
        start(params, bin(training, params, [sample], 1), None, 1, 0).step()
    except (lightgbm.basic.LightGBMError, TypeError, ValueError) as error:
        return boosters.brief(error)
    return None


@dataclass(frozen=True)
class Fitted:
    booster: lightgbm.Booster
    threads: int

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        options: Config = {"num_iteration": rounds or -1, "n_jobs": self.threads}
        x = self._bounded(x) if self.booster.params.get("linear_tree") else x
        scores = np.asarray(self.booster.predict(x, raw_score=margin is not None, **options))
        return scores if margin is None else self._linked(scores + margin)

    def _bounded(self, x: np.ndarray) -> np.ndarray:
        """A linear leaf would extrapolate to an infinity, so that becomes train's extreme."""
        if not (is_infinite := np.abs(x) >= LARGEST).any():
            return x
        spans = self.booster.dump_model(1)["feature_infos"]
        each = [spans.get(name, {}) for name in self.booster.feature_name()]
        low, high = ([span.get(end, 0) for span in each] for end in ("min_value", "max_value"))
        return np.where(is_infinite, np.clip(x, low, high), x)

    def _linked(self, raw: np.ndarray) -> np.ndarray:
        """LightGBM takes a margin to train, and none to predict."""
        params = self.booster.params
        if raw.ndim == 2:
            odds = np.exp(raw - raw.max(axis=1, keepdims=True))
            return np.asarray(odds / odds.sum(axis=1, keepdims=True))
        if boosters.task_of(params["objective"]) == "binary":
            slope = float(params.get("sigmoid", 1))
            return np.exp(-np.logaddexp(0, -slope * raw))
        if params["objective"] in ("poisson", "gamma", "tweedie"):
            return np.exp(raw)
        return raw * np.abs(raw) if str(params.get("reg_sqrt")).lower() in ("true", "1") else raw

    def save(self, rounds: int | None = None) -> bytes:
        return self.booster.model_to_string(num_iteration=rounds or -1).encode()

    def gains(self) -> np.ndarray:
        return self.booster.feature_importance("gain")


def load(content: bytes, threads: int = 0) -> Fitted:
    return Fitted(lightgbm.Booster(model_str=content.decode()), threads)


class _Dataset(lightgbm.Dataset):
    margin: np.ndarray | None = None

    def _set_init_score_by_predictor(self, predictor: Any, *args: Any, **keys: Any) -> "_Dataset":
        """On resuming, LightGBM puts the model's scores in the margin's place."""
        super()._set_init_score_by_predictor(predictor, *args, **keys)
        if self.margin is not None:
            self.set_init_score(self.margin + (self.get_field("init_score") if predictor else 0))
        return self


def binning(training: Training, params: Config) -> str:
    return json.dumps(lightgbm.Dataset(np.empty(0), params=params).get_params())


def bin(training: Training, params: Config, sets: list[Matrix], threads: int) -> list[_Dataset]:
    """It bins on first use, which with several actors must wait until they are connected."""
    shaping = {**json.loads(binning(training, params)), "verbosity": -1, "num_threads": threads}
    binned: list[_Dataset] = []
    for rows in sets:
        dataset = _Dataset(
            rows.x,
            rows.y,
            reference=binned[0] if binned else None,
            weight=rows.weight,
            group=rows.query_sizes,
            init_score=rows.margin,
            params=shaping,
            categorical_feature=training.data.categorical,
            free_raw_data=False,  # Resuming predicts on the raw rows.
        )
        dataset.margin = rows.margin
        binned.append(dataset)
    return binned


class Fit:
    def __init__(self, params: Config, binned: list[_Dataset], model: bytes | None) -> None:
        self._params, self._binned = params, binned
        self._origin = load(model).booster if model else None
        self._rounds = self._origin.current_iteration() if self._origin else 0
        self._booster: Any = None
        for dataset in binned if "machines" not in params else ():
            # A resumed job leaves its scores behind. LightGBM would zero them, and then skip
            # boost_from_average.
            dataset.construct().set_field("init_score", dataset.margin)
            dataset.init_score = dataset.margin

    @property
    def fitted(self) -> Fitted:
        return Fitted(self._booster, self._params["num_threads"])

    def step(self) -> bool:
        # LightGBM drops a round that finds no split. Counting it would misplace the best round.
        for _ in range(MOST_BARREN):
            if self._booster is None:
                self._booster = lightgbm.train(
                    self._params,
                    self._binned[0],
                    1,
                    valid_sets=list(self._binned[1:]),
                    init_model=self._origin,
                    keep_training_booster=True,
                )
                is_in_doubt = True
            else:
                is_in_doubt = self._booster.update()
            if not is_in_doubt or self._booster.current_iteration() > self._rounds:
                self._rounds += 1
                return True
        return False

    def predict(self) -> list[np.ndarray]:
        found = []

        def keep(predictions: np.ndarray, _: lightgbm.Dataset) -> tuple[str, float, bool]:
            found.append(predictions)
            return "unused", 0, False

        self._booster.eval_valid(keep)  # The public way to LightGBM's running predictions.
        return found


def start(params: Config, binned: Any, model: bytes | None, threads: int, seed: int) -> Fit:
    return Fit({**params, "metric": "None", "num_threads": threads, "seed": seed}, binned, model)
