"""Bin a large table for CatBoost. It takes no batches, so they are first joined, in 32 bits."""

from dataclasses import replace

import numpy as np

from coord.boosters.catboost import training as in_memory
from coord.schema import Config, Training
from coord.storage import Matrix
from coord.storage.matrix import stacked
from coord.storage.parts import Batches


def bin(
    training: Training,
    params: Config,
    train: Batches,
    valid: list[Matrix],
    threads: int,
    spill: str | None,
) -> in_memory.Binned:
    narrow = (replace(rows, x=rows.x.astype(np.float32, copy=False)) for rows in train)
    all_rows = stacked(list(narrow))
    return in_memory.bin(training, params, [all_rows, *valid], threads)
