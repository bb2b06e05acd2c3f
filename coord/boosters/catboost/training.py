"""Train CatBoost's models ahead in chunks, and hand out their rounds one at a time."""

import hashlib
import io
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import catboost
import numpy as np

from coord.boosters.catboost import parameters, pools
from coord.boosters.catboost.models import ALL_CORES, RAW, Fitted, Snapshot, link_of, linked
from coord.boosters.catboost.models import head as head
from coord.boosters.catboost.models import load as load
from coord.boosters.catboost.objectives import OBJECTIVES
from coord.boosters.catboost.parameters import PARAMETERS
from coord.boosters.catboost.parameters import aliases as aliases
from coord.boosters.probing import brief
from coord.errors import listed
from coord.schema import Config, Training
from coord.storage import Matrix

PREDICTS_EXACTLY = True
# The rounds in a chunk: each one sets the fit up again, but the last one's rest is trained in vain.
FEWEST_AHEAD, SHARE_AHEAD = 32, 0.3
CHUNK_SECONDS = 10  # A job sees an order to pause only between chunks.


def complete(training: Training, params: Config) -> Config:
    params = PARAMETERS.implied(training, params) | PARAMETERS.always
    known = OBJECTIVES.by_task[training.task]
    if params["objective"] not in known:
        raise ValueError(
            f"the objective is one of {listed(known)}. What would follow a colon is a parameter "
            f"of its own: {', '.join(parameters.OBJECTIVE_PARAMETERS)}"
        )
    # CatBoost would match any other form to columns and classes in an order of its own.
    for name in params.keys() & PARAMETERS.per_feature:
        if not isinstance(params[name], list) or len(params[name]) != training.data.features:
            raise ValueError(f"{name} takes a value for each feature, or values by column name")
    if not isinstance(params.get("class_weights", []), list):
        raise ValueError("class_weights takes a list, in the order of the classes")
    return params


def refusal(training: Training, params: Config, sample: Matrix) -> str | None:
    try:
        params = complete(training, params)
        options = parameters.native(params) | {"thread_count": 1}
        binned = bin(training, params, [sample], threads=1)
        train_to(1, options, binned.train, None)
    except (catboost.CatBoostError, TypeError, ValueError) as error:
        return brief(error)
    return None


@dataclass(frozen=True)
class Binned:
    train: catboost.Pool
    valid: list[catboost.Pool]
    margins: list[np.ndarray | None]  # Of each validation set.


def _quantizing(params: Config) -> Config:
    names = *parameters.BINNING, "task_type"
    return {name: params[name] for name in names if name in params}


def binning(training: Training, params: Config) -> str:
    return json.dumps(_quantizing(params))


def bin(training: Training, params: Config, sets: list[Matrix], threads: int) -> Binned:
    train_rows, *valid_sets = sets
    categorical = training.data.categorical
    threads = threads or ALL_CORES
    if training.task == "multiclass":
        train_rows = pools.with_every_class(train_rows, training.data.classes)
    train = pools.labelled(train_rows, categorical, threads)
    train.quantize(**_quantizing(params))
    valid = [pools.unlabelled(rows.x, categorical, threads) for rows in valid_sets]
    return Binned(train, valid, [rows.margin for rows in valid_sets])


def train_to(
    rounds: int, options: Config, train: catboost.Pool, snapshot: Snapshot | None
) -> tuple[catboost.CatBoost, bytes]:
    """Return a model of that many rounds, and its snapshot. Those in `snapshot` are not redone."""
    with tempfile.TemporaryDirectory(prefix="coord-") as folder:
        snapshot_file = Path(folder, "snapshot")
        if snapshot:
            snapshot_file.write_bytes(snapshot.content)
        for_chunk = {
            "train_dir": folder,
            "save_snapshot": True,
            "snapshot_file": str(snapshot_file),
            "iterations": rounds,
            "metric_period": rounds,  # Or it would score train after each round.
        }
        model = catboost.CatBoost(options | for_chunk)
        unread = io.StringIO()
        model.fit(train, log_cout=unread, log_cerr=unread)
        return model, snapshot_file.read_bytes()


class Fit:
    def __init__(
        self, params: Config, binned: Binned, origin: Fitted | None, threads: int, seed: int
    ) -> None:
        if origin:  # The seed orders the rows for their statistics, so a model keeps its first.
            seed = origin.model.random_seed_
        options = parameters.native(params) | {"random_seed": seed}
        setting = json.dumps([catboost.__version__, options], sort_keys=True)
        self._setting = hashlib.sha256(setting.encode()).hexdigest()
        self._options = options | {"thread_count": threads}
        self._binned = binned
        self._threads = threads
        self._link = link_of(params["objective"])

        self._model: Any = origin.model if origin else None
        self._snapshot = None  # With none, the first chunk trains the earlier rounds again.
        if origin and origin.snapshot and origin.snapshot.setting == self._setting:
            self._snapshot = origin.snapshot
        self._rounds = origin.rounds if origin else 0  # Those that have been handed out.
        self._trained_rounds = self._rounds
        self._round_seconds = 0.0
        self._is_spent = False

        # For each validation set: its raw scores after `_scored_rounds`, and those that follow.
        self._scored_rounds = 0
        self._raw: list[np.ndarray] = []
        self._stages: list[Iterator[np.ndarray]] = []

    @property
    def fitted(self) -> Fitted:
        return Fitted(self._model, self._rounds, self._threads, self._snapshot)

    def step(self) -> bool:
        if self._rounds == self._trained_rounds and not self._is_spent:
            self._train_ahead()
        if self._rounds >= self._trained_rounds:
            return False
        self._rounds += 1
        return True

    def _train_ahead(self) -> None:
        ahead = SHARE_AHEAD * self._rounds
        if self._round_seconds:
            ahead = min(ahead, CHUNK_SECONDS / self._round_seconds)
        done = self._snapshot.rounds if self._snapshot else 0
        last = max(self._rounds + max(FEWEST_AHEAD, int(ahead)), done + 1)
        began = time.perf_counter()
        self._model, content = train_to(last, self._options, self._binned.train, self._snapshot)
        self._round_seconds = (time.perf_counter() - began) / (last - done)
        self._snapshot = Snapshot(content, last, self._setting)
        self._trained_rounds = self._model.tree_count_
        self._is_spent = self._trained_rounds < last  # It stops at a leaf that is not finite.
        self._stages = []

    def predict(self) -> list[np.ndarray]:
        if not self._stages:
            self._scored_rounds = self._rounds - 1
            self._stages = [self._staged(pool, self._scored_rounds) for pool in self._binned.valid]
        for _ in range(self._rounds - self._scored_rounds):
            self._raw = [next(stages) for stages in self._stages]
        self._scored_rounds = self._rounds
        sets = zip(self._raw, self._binned.margins, strict=True)
        return [linked(self._link, raw, margin) for raw, margin in sets]

    def _staged(self, pool: catboost.Pool, first: int) -> Iterator[np.ndarray]:
        """Yield the raw scores after each round that follows `first`, binning the rows once."""
        before = self._model.predict(pool, RAW, 0, first, self._threads) if first else 0
        stages = self._model.staged_predict(pool, RAW, first, thread_count=self._threads)
        return (before + added for added in stages)


def start(params: Config, binned: Any, model: bytes | None, threads: int, seed: int) -> Fit:
    origin = load(model) if model else None
    return Fit(params, binned, origin, threads or ALL_CORES, seed)
