"""The rows that a job trains on, binned, and a fit on them in this process."""

import os
import tempfile
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from coord import boosters
from coord.base import memory
from coord.boosters import Fit, Model, folds
from coord.errors import CoordError
from coord.portable.features.expansion import Expansion
from coord.schema import BoosterName, Config
from coord.storage import Matrix, parts
from coord.storage.parts import Batches
from workers.assignment import TrainingTask
from workers.engines import data


@dataclass(frozen=True)
class _Bins:
    by_fold: list[Any]  # Each as the booster keeps it.
    spill: tempfile.TemporaryDirectory | None = None  # It is deleted with them.


# The last bins of a refit, a large table or an actor's share. One set may fill the memory.
_kept: dict[Hashable, _Bins] = {}


def forget_bins() -> None:
    _kept.clear()


@dataclass(frozen=True)
class Share:
    """A job's rows, of which each of its actors takes a share. A refit's include the held-out."""

    task: TrainingTask
    is_refit: bool = False
    # The rows to train on and any to score, if they are this job's alone. Of a large table, the
    # first are its sample, and `expansion` gives the other rows the same features.
    own_sets: list[Matrix] | None = None
    expansion: Expansion | None = None

    def start(
        self, name: BoosterName, params: Config, model: Model, seed: int, rank: int = 0
    ) -> Fit:
        binned = self._binned(name, params, rank)
        return boosters.start(name, params, binned, model, self.task.threads, seed)

    def _binned(self, name: BoosterName, params: Config, rank: int) -> list[Any]:
        task, training = self.task, self.task.plan.training
        rows = task.job.rows or training.data.rows
        is_batched = training.data.parts and (self.is_refit or rows > training.data.sample_rows)
        if self.own_sets and not is_batched:
            return self._bin_in_memory(name, params, rank).by_fold
        if not is_batched and not self.is_refit and task.actors == 1:
            tables = data.tables(data.store_at(task.store), training.data)
            return data.binned(tables, training, name, params, task.threads)
        key = self._key(name, params, rank, rows)
        if key not in _kept:
            forget_bins()
            memory.return_free()
            if is_batched:
                _kept[key] = self._bin_batches(name, params, rank)
            else:
                _kept[key] = self._bin_in_memory(name, params, rank)
        return _kept[key].by_fold

    def _key(self, name: BoosterName, params: Config, rank: int, rows: int) -> Hashable:
        """Return all that the bins depend on."""
        task, training = self.task, self.task.plan.training
        which_rows = training.data.model_dump_json(), rows, self.is_refit, rank, task.actors
        binning = boosters.module(name).binning(training, params)
        scaling = boosters.scaling_of(name, training, params)
        features = self.expansion and self.expansion.save()
        return which_rows, features, name, binning, scaling, task.threads, task.is_tight

    def _bin_batches(self, name: BoosterName, params: Config, rank: int) -> _Bins:
        task, training = self.task, self.task.plan.training
        validation = data.tables(data.store_at(task.store), training.data).validation
        scored = self.own_sets[1:] if self.own_sets else [validation]
        spill = None
        if task.is_tight:  # The working folder is the worker's scratch, which goes if it is killed.
            spill = tempfile.TemporaryDirectory(prefix=".bins-", dir=os.getcwd())
        binned = boosters.bin_batches(
            name,
            training,
            params,
            self.batches().shared(rank, task.actors),
            [] if self.is_refit else scored,
            task.threads,
            spill.name if spill else None,
        )
        return _Bins([binned], spill)

    def batches(self) -> Batches:
        """Return the job's rows of a large table, with its features."""
        store, plan = data.store_at(self.task.store), self.task.plan.training.data
        assert plan.parts
        sample = self.own_sets[0] if self.own_sets else data.tables(store, plan).train
        share = (self.task.job.rows or plan.rows) / plan.rows
        batches = Batches.of(store, plan.parts.folder, ["train"], share, sample)
        if self.expansion:
            batches = replace(batches, change=partial(expanded, expansion=self.expansion))
            if self.expansion.lookups:  # They would tell the rows of the sample their own labels.
                batches = batches.with_own_sample(sample, plan.sample_rows / plan.rows)
        if not self.is_refit:
            return batches
        held_out = parts.starts(store, plan.parts.folder, ["valid"], share)
        return replace(batches, starts=batches.starts + held_out)

    def _bin_in_memory(self, name: BoosterName, params: Config, rank: int) -> _Bins:
        training, threads = self.task.plan.training, self.task.threads
        by_fold = self.sets(rank)
        return _Bins([boosters.bin(name, training, params, sets, threads) for sets in by_fold])

    def sets(self, rank: int) -> list[list[Matrix]]:
        """Return, for each fold, one actor's rows to train on and any rows to score."""
        training, actors = self.task.plan.training, self.task.actors
        plan, store = training.data, data.store_at(self.task.store)
        if self.own_sets:
            by_fold = [self.own_sets]
        elif self.is_refit:
            by_fold = [[data.tables(store, plan).all_rows(plan)]]
        elif plan.folds or training.task == "ranking":
            tables = data.tables(store, plan)
            pairs = folds.parts(tables.train, tables.validation, plan.ordered, plan.spans)
            by_fold = [list(pair) for pair in pairs]
        else:  # An actor need not read the others' rows.
            train = data.share(store, plan.train, rank, actors)
            return [[train, data.scored(store, plan.valid[0][1])]]
        return [[_dealt(train, rank, actors), *scored] for train, *scored in by_fold]


def expanded(rows: Matrix, expansion: Expansion | None) -> Matrix:
    """Return rows that the features were not fitted on, with those features."""
    x, margin = rows.x, rows.margin
    if expansion:
        x, margin = expansion.apply(x.astype(np.float64, copy=False), margin)
    return replace(rows, x=x, margin=margin, fold=None)


def _dealt(rows: Matrix, rank: int, actors: int) -> Matrix:
    """Return one actor's rows. A query's rows stay together."""
    if actors == 1:
        return rows
    sizes = rows.query_sizes
    units = np.arange(len(rows.y)) if sizes is None else np.repeat(np.arange(len(sizes)), sizes)
    if units[-1] + 1 < actors:
        raise CoordError(f"{actors} actors cannot share so few queries. Lower resources.actors.")
    return rows.take(units % actors == rank)
