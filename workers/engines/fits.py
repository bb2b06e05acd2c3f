"""The rows that a job trains on, binned, and a fit on them: in this slot or on several actors."""

import os
import tempfile
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from coord import boosters
from coord.base import memory
from coord.boosters import Fit, Model, folds
from coord.errors import CoordError
from coord.schema import BoosterName, Config
from coord.storage import Matrix
from coord.storage.parts import Batches
from workers.assignment import TrainingTask
from workers.engines import data

# The last bins of a large table or of an actor's share, and their folder. One set may fill memory.
_kept: dict[Hashable, tuple[list[Any], Any]] = {}


@dataclass(frozen=True)
class Share:
    """A job's rows. A refit's include the validation set."""

    task: TrainingTask
    is_refit: bool = False

    def start(
        self, name: BoosterName, params: Config, model: Model, seed: int, rank: int = 0
    ) -> Fit:
        binned = self._binned(name, params, rank)
        return boosters.start(name, params, binned, model, self.task.threads, seed)

    def _binned(self, name: BoosterName, params: Config, rank: int) -> list[Any]:
        task, training = self.task, self.task.plan.training
        plan, rows = training.data, task.job.rows or training.data.rows
        is_batched = plan.parts and (self.is_refit or rows > plan.parts.sampled)
        if not (is_batched or self.is_refit or task.actors > 1):
            tables = data.tables(data.store_at(task.store), plan)
            return data.binned(tables, training, name, params, task.threads)
        how = boosters.module(name).binning(training, params), task.threads, task.is_tight
        scaling = boosters.scaling_of(name, training, params)
        key = plan.model_dump_json(), rows, self.is_refit, name, how, scaling, rank, task.actors
        if key not in _kept:
            _kept.clear()
            memory.return_free()
            if is_batched:
                _kept[key] = self._in_batches(name, params, rank, rows / plan.rows)
            else:
                each = self._in_memory(rank, task.actors)
                _kept[key] = (
                    [boosters.bin(name, training, params, s, task.threads) for s in each],
                    None,
                )
        return _kept[key][0]

    def _in_batches(
        self, name: BoosterName, params: Config, rank: int, share: float
    ) -> tuple[list[Any], Any]:
        task, training = self.task, self.task.plan.training
        assert training.data.parts
        tables = data.tables(store := data.store_at(task.store), training.data)
        sets = ["train", "valid"] if self.is_refit else ["train"]
        every = Batches.of(store, training.data.parts.folder, sets, share, tables.train)
        train, valid = every.shared(rank, task.actors), [] if self.is_refit else [tables.validation]
        # The working folder is the worker's scratch, which goes even if the worker is killed.
        spill = (
            tempfile.TemporaryDirectory(prefix=".bins-", dir=os.getcwd()) if task.is_tight else None
        )
        options = task.threads, spill.name if spill else None
        return [boosters.bin_batches(name, training, params, train, valid, *options)], spill

    def _in_memory(self, rank: int, actors: int) -> list[list[Matrix]]:
        """For each fold, the rows to train on and any to score."""
        plan, store = self.task.plan.training.data, data.store_at(self.task.store)
        if not (self.is_refit or plan.folds or self.task.plan.training.task == "ranking"):
            return [
                [data.share(store, plan.train, rank, actors), data.scored(store, plan.valid[0][1])]
            ]
        tables = data.tables(store, plan)
        if self.is_refit:
            rows = tables.train if plan.folds else tables.train.joined(tables.validation)
            return [
                [_dealt(rows.take(slice(*plan.spans[-1])) if plan.spans else rows, rank, actors)]
            ]
        pairs = folds.parts(tables.train, tables.validation, plan.ordered, plan.spans)
        return [[_dealt(train, rank, actors), held] for train, held in pairs]

    def get_data(self, rank: int, num_actors: int) -> dict[str, Any]:
        """One actor's rows of a table that fits in memory, under XGBoost's names for them."""
        rows = self._in_memory(rank, num_actors)[0][0]
        return {"data": rows.x, "label": rows.y, "weight": rows.weight, "base_margin": rows.margin}


def _dealt(rows: Matrix, rank: int, actors: int) -> Matrix:
    """A query's rows stay together."""
    if actors == 1:
        return rows
    sizes = rows.query_sizes
    units = np.arange(len(rows.y)) if sizes is None else np.repeat(np.arange(len(sizes)), sizes)
    if units[-1] + 1 < actors:
        raise CoordError(f"{actors} actors cannot share so few queries. Lower resources.actors.")
    return rows.take(units % actors == rank)
