"""Bin a large table for XGBoost, with one batch of it in memory at a time."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import xgboost

from coord.boosters.xgboost import training as in_memory
from coord.boosters.xgboost.parameters import is_linear
from coord.schema import Config, Training
from coord.storage import Matrix
from coord.storage.matrix import stacked
from coord.storage.parts import Batches


class _BatchIterator(xgboost.DataIter):
    def __init__(self, batches: Batches, types: list[str], spill: str | None) -> None:
        cache_prefix = os.path.join(spill, "bins") if spill else None
        super().__init__(cache_prefix, on_host=False)
        self._batches = batches
        self._types = types
        self._unread = iter(batches)

    def reset(self) -> None:
        self._unread = iter(self._batches)

    def next(self, input_data: Callable[..., None]) -> bool:
        rows = next(self._unread, None)
        if rows is None:
            return False
        input_data(
            data=np.ascontiguousarray(rows.x),
            feature_types=self._types,
            label=rows.y,
            weight=rows.weight,
            base_margin=rows.margin,
        )
        return True


def bin(
    training: Training,
    params: Config,
    train: Batches,
    valid: list[Matrix],
    threads: int,
    spill: str | None,
) -> list[Any]:
    # Only the method `hist` trains on bins alone.
    if is_linear(params) or params.get("tree_method") in ("approx", "exact"):
        return in_memory.bin(training, params, [stacked(list(train)), *valid], threads)
    iterator = _BatchIterator(train, in_memory.feature_types(training, params), spill)
    matrix_type = xgboost.ExtMemQuantileDMatrix if spill else xgboost.QuantileDMatrix
    binned = matrix_type(
        iterator, max_bin=params.get("max_bin"), enable_categorical=True, nthread=threads
    )
    return [binned, *in_memory.bin(training, params, valid, threads)]
