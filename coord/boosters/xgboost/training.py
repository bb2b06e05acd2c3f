"""Train, save and load XGBoost's models."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xgboost

from coord.boosters.common import brief, probe_table
from coord.boosters.xgboost import info, rescaling
from coord.errors import InputError
from coord.portable import links
from coord.schema import Config, Training
from coord.storage import Matrix, matrices
from coord.storage.parts import Batches

PREDICTS_EXACTLY = False  # Its running sums are 32-bit.
# A model in UBJSON ends with the version that wrote it.
_LAST_FIELD = re.compile(rb"version\[#L\0{7}\x03i(.)i(.)i(.)}\Z", re.DOTALL)
_ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "min_split_loss": "gamma",
    "n_jobs": "nthread",
    "random_state": "seed",
    "num_boost_round": "n_estimators",
    "num_round": "n_estimators",
}
# XGBoost has no call that lists its parameters.
_NAMES = """
    base_score booster colsample_bylevel colsample_bynode colsample_bytree grow_policy huber_slope
    interaction_constraints max_bin max_cat_threshold max_cat_to_onehot max_delta_step max_depth
    max_leaves min_child_weight monotone_constraints multi_strategy normalize_type
    num_parallel_tree objective one_drop quantile_alpha rate_drop sample_type sampling_method
    scale_pos_weight skip_drop subsample tree_method tweedie_variance_power verbosity
    lambdarank_normalization lambdarank_num_pair_per_sample lambdarank_pair_method
    lambdarank_score_normalization ndcg_exp_gain
"""
LOG_LABELS = "coord_log_labels"  # An attribute of a model whose raw scores are log(1 + label).
rescaled = rescaling.rescaled


def aliases() -> dict[str, str]:
    names = *_NAMES.split(), *_ALIASES.values(), *info.RESERVED
    return {name: name for name in names} | _ALIASES


def complete(training: Training, params: Config) -> Config:
    return {"verbosity": 0, **info.with_tuples(info.implied(training, params))}


def feature_types(training: Training, params: Config | None = None) -> list[str]:
    """A linear booster refuses categories, so it gets their codes as numbers."""
    is_linear = params and params.get("booster") == "gblinear"
    categorical = set(() if is_linear else training.data.categorical)
    return ["c" if index in categorical else "q" for index in range(training.data.features)]


def refusal(training: Training, params: Config, sample: Matrix) -> str | None:
    if isinstance(params.get("quantile_alpha"), list):
        return "a model predicts one number, so it takes one quantile"
    try:
        params = complete(training, params)
        start(params, bin(training, params, [sample], 1), None, 1, 0).step()
    except (TypeError, ValueError) as error:
        return brief(error)
    return None


@dataclass(frozen=True)
class Fitted:
    booster: xgboost.Booster

    @cached_property
    def _kind(self) -> str:
        return str(json.loads(self.booster.save_config())["learner"]["gradient_booster"]["name"])

    @property
    def _is_linear(self) -> bool:
        """Then it has only its last round's weights."""
        return self._kind == "gblinear"

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray:
        scores = self._with_intercept(x, rounds, margin)
        return links.applied("expm1", scores) if self.booster.attr(LOG_LABELS) else scores

    def _with_intercept(
        self, x: np.ndarray, rounds: int | None, margin: np.ndarray | None
    ) -> np.ndarray:
        if not (intercept := self.booster.attr(rescaling.INTERCEPT)):
            return self._predict(x, rounds, margin)
        start = float(intercept) if margin is None else margin
        return np.asarray(self._predict(x, rounds, np.zeros(x.shape[0])) + start)

    def _predict(self, x: np.ndarray, rounds: int | None, margin: np.ndarray | None) -> np.ndarray:
        kind = self._kind
        span = 0, 0 if kind == "gblinear" else rounds or 0
        # In place, XGBoost 3.2 gets DART's sum wrong if there is a margin.
        if kind == "gblinear" or (kind == "dart" and margin is not None):
            types = self.booster.feature_types
            rows = xgboost.DMatrix(
                x, base_margin=margin, feature_types=types, enable_categorical=True
            )
            predictions = self.booster.predict(rows, validate_features=False, iteration_range=span)
        else:
            predictions = self.booster.inplace_predict(x, iteration_range=span, base_margin=margin)
        scores = np.asarray(predictions, dtype=np.float64)
        # 32-bit probabilities miss 1 by enough for scikit-learn's metrics to warn.
        return scores / scores.sum(axis=1, keepdims=True) if scores.ndim == 2 else scores

    predict_in_bulk = predict

    def save(self, rounds: int | None = None) -> bytes:
        # A slice copies the trees, which may be most of a slot's memory.
        is_cut = rounds and rounds < self.booster.num_boosted_rounds() and not self._is_linear
        kept = self.booster[:rounds] if is_cut else self.booster
        return bytes(kept.save_raw("ubj"))

    def gains(self) -> np.ndarray:
        gains = np.zeros(self.booster.num_features())
        kind = "weight" if self._is_linear else "total_gain"
        for name, gain in self.booster.get_score(importance_type=kind).items():
            gains[int(name[1:])] = np.abs(gain).sum()
        return gains


def load(content: bytes, threads: int = 0) -> Fitted:
    if not (last := _LAST_FIELD.search(content[-40:])):
        raise ValueError("it is not a whole XGBoost model")
    written = list(map(ord, last.groups()))
    # Later releases keep the weights of DART's trees where earlier ones do not look for them.
    if (
        written[:2] > list(map(int, xgboost.__version__.split(".")[:2]))
        and b"weight_drop" in content
    ):
        version = ".".join(map(str, written))
        raise InputError(
            f"XGBoost {version} wrote this DART model, and XGBoost {xgboost.__version__} would "
            f"misread it. Install xgboost=={version} here, and the same on every worker."
        )
    booster = xgboost.Booster(model_file=bytearray(content))
    booster.set_param({"nthread": threads, "device": "cpu"})
    return Fitted(booster)


def with_log_labels(content: bytes, is_on: bool) -> bytes:
    booster = load(content).booster
    booster.set_attr(**{LOG_LABELS: "true" if is_on else None})
    return bytes(booster.save_raw("ubj"))


def binning(training: Training, params: Config) -> str:
    """A DMatrix keeps the bins of its first fit."""
    return repr([params.get("max_bin"), params.get("tree_method"), feature_types(training, params)])


def bin(training: Training, params: Config, sets: list[Matrix], threads: int) -> list[Any]:
    def dmatrix(rows: Matrix) -> xgboost.DMatrix:
        sizes, weight = rows.query_sizes, rows.weight
        if sizes is not None and weight is not None:
            weight = weight[np.cumsum(sizes) - 1]  # XGBoost weighs queries, and not their rows.
        return xgboost.DMatrix(
            rows.x,
            rows.y,
            weight=weight,
            base_margin=rows.margin,
            group=sizes,
            feature_types=feature_types(training, params),
            enable_categorical=True,
            nthread=threads,
        )

    return list(map(dmatrix, sets))


class _Batches(xgboost.DataIter):
    def __init__(self, batches: Batches, types: list[str], spill: str | None) -> None:
        super().__init__(spill and os.path.join(spill, "bins"), on_host=False)
        self._batches, self._types, self._rest = batches, types, iter(batches)

    def reset(self) -> None:
        self._rest = iter(self._batches)

    def next(self, input_data: Callable[..., None]) -> bool:
        if (rows := next(self._rest, None)) is not None:
            roles = {"label": rows.y, "weight": rows.weight, "base_margin": rows.margin}
            input_data(data=np.ascontiguousarray(rows.x), feature_types=self._types, **roles)
        return rows is not None


def bin_batches(
    training: Training,
    params: Config,
    train: Batches,
    valid: list[Matrix],
    threads: int,
    spill: str | None,
) -> list[Any]:
    """Only the method `hist` trains on bins alone."""
    if params.get("booster") == "gblinear" or params.get("tree_method") in ("approx", "exact"):
        return bin(training, params, [matrices.stacked(list(train)), *valid], threads)
    how: Config = {"max_bin": params.get("max_bin"), "enable_categorical": True, "nthread": threads}
    kind = xgboost.ExtMemQuantileDMatrix if spill else xgboost.QuantileDMatrix
    binned = kind(_Batches(train, feature_types(training, params), spill), **how)
    return [binned, *bin(training, params, valid, threads)]


class Fit:
    def __init__(self, params: Config, binned: list[xgboost.DMatrix], model: bytes | None) -> None:
        self._binned, origin = binned, load(model).booster if model else None
        self._booster = xgboost.Booster(params, binned[:1], origin)
        self._rounds = 0  # From here, as in xgboost.train: it enters the seeds.

    @property
    def fitted(self) -> Fitted:
        return Fitted(self._booster)

    def step(self) -> bool:
        self._booster.update(self._binned[0], self._rounds)
        self._rounds += 1
        return True

    def predict(self) -> list[np.ndarray]:
        # XGBoost caches a DMatrix's predictions, so this adds only the new trees.
        return [self._booster.predict(rows, validate_features=False) for rows in self._binned[1:]]


def running(params: Config, threads: int, seed: int) -> Config:
    return {"device": "cpu", **params, "nthread": threads, "seed": seed}


def start(params: Config, binned: Any, model: bytes | None, threads: int, seed: int) -> Fit:
    return Fit(running(params, threads, seed), binned, model)


def probe_gpu(share: float = 1) -> Config | str:
    training, rows = probe_table()
    try:
        params = complete(training, {}) | {"device": "cuda"}
        fit = start(params, bin(training, params, [rows, rows], 1), None, 1, 0)
        fit.step()
        fit.predict()
    except xgboost.core.XGBoostError as error:
        return brief(error)
    # With no usable GPU, XGBoost only warns, and trains on the CPU.
    device = json.loads(fit.fitted.booster.save_config())["learner"]["generic_param"]["device"]
    return {"device": "cuda"} if device.startswith("cuda") else "it fell back to the CPU"
