"""A slot's data: in memory for the next job, and on disk if the store is remote."""

import os
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from coord import boosters
from coord.base import environment
from coord.boosters import folds
from coord.schema import BoosterName, Config, DataPlan, Training
from coord.storage import Damaged, Matrix, Store, StoreError, matrices, write_atomically

# Two, so that studies that share a pool do not read and bin their data again for every job.
STUDIES_KEPT = 2
SCORED_SETS = 4  # Of one study, that are likely.
BINNINGS = 4  # As many as the built-in space has.


@dataclass(frozen=True, eq=False)
class Tables:
    train: Matrix
    valid: dict[str, Matrix]

    @property
    def validation(self) -> Matrix:
        return next(iter(self.valid.values()))

    def all_rows(self, plan: DataPlan) -> Matrix:
        """Return the rows that a refit trains on."""
        if not plan.folds:
            return self.train.joined(self.validation)
        return self.train.take(slice(*plan.spans[-1])) if plan.spans else self.train


@lru_cache(4)
def store_at(url: str) -> Store:
    return Store(url)


def tables(store: Store, data: DataPlan) -> Tables:
    return _tables(store, data.train, tuple(data.valid))


@lru_cache(STUDIES_KEPT)
def _tables(store: Store, train: str, valid: tuple[tuple[str, str], ...]) -> Tables:
    return Tables(matrix(store, train), {name: scored(store, digest) for name, digest in valid})


@lru_cache(STUDIES_KEPT * SCORED_SETS)
def scored(store: Store, digest: str) -> Matrix:
    return matrix(store, digest)


_binned: OrderedDict[Hashable, list[Any]] = OrderedDict()


def binned(
    tables: Tables, training: Training, name: BoosterName, params: Config, threads: int
) -> list[Any]:
    """Return, for each fold, its rows to train on and to score, as the booster keeps them."""
    plan = training.data
    binning = boosters.module(name).binning(training, params)
    scaling = boosters.scaling_of(name, training, params)
    key = tables, tuple(plan.categorical), tuple(plan.spans), name, binning, scaling, threads
    if key not in _binned:
        if len(_binned) >= STUDIES_KEPT * BINNINGS:
            _binned.popitem(last=False)
        parts = _parts(tables, plan.ordered, tuple(plan.spans))
        _binned[key] = [boosters.bin(name, training, params, list(part), threads) for part in parts]
    _binned.move_to_end(key)
    return _binned[key]


@lru_cache(STUDIES_KEPT)
def _parts(tables: Tables, ordered: bool, spans: folds.Spans) -> list[tuple[Matrix, Matrix]]:
    return folds.parts(tables.train, tables.validation, ordered, spans)


def share(store: Store, digest: str, rank: int, actors: int) -> Matrix:
    with store.open(matrices.key(digest)) as file:
        return matrices.read(pa.PythonFile(file, "r"), rank, actors)


def matrix(store: Store, digest: str) -> Matrix:
    """Read a set. A job waits for damaged data to be mended, as for a store out of reach."""
    try:
        return _checked(store, digest)
    except Damaged as error:
        raise StoreError(str(error)) from None


def _checked(store: Store, digest: str) -> Matrix:
    key = matrices.key(digest)
    if store.is_local:
        with store.open(key) as file:
            return matrices.checked(pa.PythonFile(file, "r"), digest)

    def through_cache() -> Matrix:
        return matrices.checked(pa.BufferReader(cached(store, key)), digest)

    with suppress(Damaged):
        return through_cache()
    _in_cache(key).unlink(missing_ok=True)
    return through_cache()


def _in_cache(key: str) -> Path:
    return environment.home() / "cache" / key.rpartition("/")[2]


def cached(store: Store, key: str) -> bytes:
    """Read a file through the cache on disk. Keys name content, so a copy is never stale."""
    path = _in_cache(key)
    folder = path.parent
    with suppress(FileNotFoundError):
        os.utime(path)
        return path.read_bytes()
    content = store.read(key)
    limit = environment.number("COORD_CACHE_GB", 20) * 1e9
    if len(content) <= limit:
        try:
            _trim(folder, limit - len(content))
            write_atomically(path, content)
        except OSError as error:
            raise StoreError(
                f"Cannot write to the cache {folder}: {error.strerror}. "
                "Free some space, or lower COORD_CACHE_GB."
            ) from None
    return content


def _trim(folder: Path, limit: float) -> None:
    """Delete the least recently used files, until the rest take at most `limit` bytes."""
    files = []
    for path in folder.glob("*.parquet"):
        with suppress(FileNotFoundError):  # Another slot trims too.
            files.append((path.stat(), path))
    total = 0
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        total += status.st_size
        if total > limit:
            path.unlink(missing_ok=True)
