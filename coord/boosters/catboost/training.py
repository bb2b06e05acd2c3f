"""Train CatBoost's models ahead in chunks, and hand out their rounds one at a time."""

import hashlib
import io
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import catboost
import numpy as np

from coord.boosters.catboost import info, pools
from coord.boosters.catboost.models import LOG_LABELS, RAW, Fitted, Snapshot, link, linked, load
from coord.boosters.common import brief
from coord.errors import listed
from coord.schema import Config, Training
from coord.storage import Matrix, matrices
from coord.storage.parts import Batches

PREDICTS_EXACTLY = True
# Each chunk sets the fit up again, and the rest of the last chunk is trained in vain.
FEWEST_AHEAD, SHARE_AHEAD = 32, 0.3
CHUNK_SECONDS = 10  # A job sees an order to pause only between chunks.
_ALIASES = {
    "loss_function": "objective",
    "eta": "learning_rate",
    "max_depth": "depth",
    "reg_lambda": "l2_leaf_reg",
    "colsample_bylevel": "rsm",
    "max_bin": "border_count",
    "num_leaves": "max_leaves",
    "min_child_samples": "min_data_in_leaf",
    "early_stopping_rounds": "od_wait",
    "custom_loss": "custom_metric",
    **dict.fromkeys(["random_state", "seed"], "random_seed"),
    **dict.fromkeys(["n_estimators", "num_boost_round", "num_trees"], "iterations"),
}
_OTHERS = """
    boost_from_average boosting_type bootstrap_type fold_permutation_block has_time
    leaf_estimation_backtracking leaf_estimation_iterations leaf_estimation_method
    random_score_type random_strength sampling_frequency sampling_unit score_function used_ram_limit
"""


def aliases() -> dict[str, str]:
    groups = _OTHERS, info.FOR_CATEGORIES, *info.CONDITIONS, *info.PER_FEATURE, *info.BINNING
    names = *" ".join(groups).split(), *_ALIASES.values(), *info.RESERVED
    return {name: name for name in names} | _ALIASES


def complete(training: Training, params: Config) -> Config:
    params, data = info.implied(training, params) | info.ALWAYS, training.data
    if params["objective"] not in (known := info.OBJECTIVES[training.task]):
        arguments = ", ".join(name for name, *_ in info.ARGUMENTS.values())
        raise ValueError(
            f"the objective is one of {listed(known)}. What would follow a colon is a parameter "
            f"of its own: {arguments}"
        )
    # CatBoost would match any other form to columns and classes in an order of its own.
    for name in params.keys() & info.PER_FEATURE:
        if not isinstance(params[name], list) or len(params[name]) != data.features:
            raise ValueError(f"{name} takes a value for each feature, or values by column name")
    if not isinstance(params.get("class_weights", []), list):
        raise ValueError("class_weights takes a list, in the order of the classes")
    return params


def refusal(training: Training, params: Config, sample: Matrix) -> str | None:
    try:
        params = complete(training, params)
        options = info.native(params) | {"thread_count": 1}
        _fit(options, bin(training, params, [sample], 1).train, 1, None)
    except (catboost.CatBoostError, TypeError, ValueError) as error:
        return brief(error)
    return None


@dataclass(frozen=True)
class Binned:
    train: catboost.Pool
    valid: list[tuple[catboost.Pool, np.ndarray | None]]  # Each with its margin.


def rescaled(content: bytes, factor: float, shift: float) -> bytes:
    fitted = load(content)
    scale, bias = fitted.model.get_scale_and_bias()
    fitted.model.set_scale_and_bias(scale * factor, np.sum(bias) * factor + shift)
    return fitted.save()


def with_log_labels(content: bytes, is_on: bool) -> bytes:
    fitted = load(content)
    fitted.model.get_metadata()[LOG_LABELS] = "true" if is_on else ""
    return fitted.save()


def _shaping(params: Config) -> Config:
    return {name: params[name] for name in (*info.BINNING, "task_type") if name in params}


def binning(training: Training, params: Config) -> str:
    return json.dumps(_shaping(params))


def bin(training: Training, params: Config, sets: list[Matrix], threads: int) -> Binned:
    (rows, *others), categorical, threads = sets, training.data.categorical, threads or -1
    if training.task == "multiclass":
        rows = pools.with_every_class(rows, training.data.classes)
    train = pools.labelled(rows, categorical, threads)
    train.quantize(**_shaping(params))
    valid = [(pools.unlabelled(one.x, categorical, threads), one.margin) for one in others]
    return Binned(train, valid)


def bin_batches(
    training: Training,
    params: Config,
    train: Batches,
    valid: list[Matrix],
    threads: int,
    spill: str | None,
) -> Binned:
    """CatBoost takes no batches, so the rows are together once, as its 32-bit floats."""
    narrow = (replace(rows, x=rows.x.astype(np.float32, copy=False)) for rows in train)
    return bin(training, params, [matrices.stacked(list(narrow)), *valid], threads)


def _fit(
    options: Config, train: catboost.Pool, rounds: int, snapshot: Snapshot | None
) -> tuple[catboost.CatBoost, bytes]:
    """A model of `rounds` rounds, and its snapshot. It trains only those that `snapshot` lacks."""
    with tempfile.TemporaryDirectory(prefix="coord-") as folder:
        file, unread = Path(folder, "snapshot"), io.StringIO()
        if snapshot:
            file.write_bytes(snapshot.content)
        files = {"train_dir": folder, "save_snapshot": True, "snapshot_file": str(file)}
        # With this period, it does not score train after each round.
        model = catboost.CatBoost(options | files | {"iterations": rounds, "metric_period": rounds})
        model.fit(train, log_cout=unread, log_cerr=unread)
        return model, file.read_bytes()


class Fit:
    def __init__(
        self, params: Config, binned: Binned, origin: Fitted | None, threads: int, seed: int
    ) -> None:
        self._binned, self._link, self._threads = binned, link(params["objective"]), threads
        # The seed orders the rows for their statistics, so it cannot change within a model.
        options = info.native(params) | {
            "random_seed": origin.model.random_seed_ if origin else seed
        }
        setting = json.dumps([catboost.__version__, options], sort_keys=True)
        self._setting = hashlib.sha256(setting.encode()).hexdigest()
        self._options = options | {"thread_count": threads}
        self._model: Any = origin.model if origin else None
        self._rounds = origin.rounds if origin else 0
        snapshot = origin.snapshot if origin else None
        # With none, the first chunk trains the earlier rounds again.
        self._snapshot = snapshot if snapshot and snapshot.setting == self._setting else None
        self._trained, self._is_spent, self._round_seconds = self._rounds, False, 0.0
        self._stages: list[Iterator[np.ndarray]] = []
        self._raw, self._scored = list[np.ndarray](), 0

    @property
    def fitted(self) -> Fitted:
        return Fitted(self._model, self._rounds, self._threads, self._snapshot)

    def step(self) -> bool:
        if self._rounds == self._trained and not self._is_spent:
            self._train_ahead()
        if self._rounds >= self._trained:
            return False
        self._rounds += 1
        return True

    def _train_ahead(self) -> None:
        ahead = SHARE_AHEAD * self._rounds
        if self._round_seconds:
            ahead = min(ahead, CHUNK_SECONDS / self._round_seconds)
        done, began = self._snapshot.rounds if self._snapshot else 0, time.perf_counter()
        last = max(self._rounds + max(FEWEST_AHEAD, int(ahead)), done + 1)
        model, content = _fit(self._options, self._binned.train, last, self._snapshot)
        self._round_seconds = (time.perf_counter() - began) / (last - done)
        self._model, self._snapshot = model, Snapshot(content, last, self._setting)
        self._trained, self._stages = model.tree_count_, []
        self._is_spent = self._trained < last  # CatBoost stops at a leaf that is not finite.

    def predict(self) -> list[np.ndarray]:
        if not self._stages:
            self._stages = [self._staged(pool, self._rounds - 1) for pool, _ in self._binned.valid]
            self._scored = self._rounds - 1
        for _ in range(self._rounds - self._scored):
            self._raw = list(map(next, self._stages))
        self._scored, margins = self._rounds, (margin for _, margin in self._binned.valid)
        return [linked(self._link, *pair) for pair in zip(self._raw, margins, strict=True)]

    def _staged(self, pool: catboost.Pool, first: int) -> Iterator[np.ndarray]:
        """Raw scores after each round that follows `first`. It bins the rows once for them all."""
        before = self._model.predict(pool, RAW, 0, first, self._threads) if first else 0
        stages = self._model.staged_predict(pool, RAW, first, thread_count=self._threads)
        return (before + added for added in stages)


def start(params: Config, binned: Any, model: bytes | None, threads: int, seed: int) -> Fit:
    return Fit(params, binned, load(model) if model else None, threads or -1, seed)


def probe_gpu(share: float = 1) -> Config | str:
    """Two chunks, with a category: all that a job asks of the device."""
    # Left alone, it takes nearly all of the card's memory, however small the table.
    params: Config = {"task_type": "GPU", "devices": "0", "gpu_ram_part": 0.9 * share}
    x = np.random.default_rng(0).integers(9, size=(256, 4)).astype(float)
    options = params | {"learning_rate": 0.1, "random_seed": 0, "logging_level": "Silent"}
    try:
        train = pools.labelled(Matrix(x, x[:, 0]), [3], 1)
        train.quantize(**_shaping(params))
        _, content = _fit(options, train, 2, None)
        _fit(options, train, 4, Snapshot(content, 2, ""))
    except catboost.CatBoostError as error:
        return brief(error)
    return params
