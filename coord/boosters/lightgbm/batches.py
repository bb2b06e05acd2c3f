"""Bin a large table for LightGBM, with one batch of it in memory at a time."""

from typing import Any

import lightgbm
import numpy as np

from coord.boosters.lightgbm.compat import Dataset
from coord.boosters.lightgbm.training import dataset_of, dataset_options
from coord.schema import Config, Training
from coord.storage import Matrix
from coord.storage.matrix import stacked
from coord.storage.parts import Batches


class _Batch(lightgbm.Sequence):
    """One batch. LightGBM asks for it once and whole, since the bins come from a sample.

    Its labels are then added to `labels`, so that it need not be read again.
    """

    def __init__(self, batches: Batches, place: int, size: int, labels: list[Matrix]) -> None:
        self._batches = batches
        self._place = place
        self._labels = labels
        self.batch_size = size

    def __len__(self) -> int:
        return self.batch_size

    def __getitem__(self, _: Any) -> np.ndarray:
        rows = self._batches.batch(self._place)
        self._labels.append(rows.labels())
        return rows.x


def bin(
    training: Training,
    params: Config,
    train: Batches,
    valid: list[Matrix],
    threads: int,
    spill: str | None,
) -> list[Dataset]:
    options = dataset_options(training, params, threads)
    sample = dataset_of(train.sample, options)
    labels: list[Matrix] = []
    pieces: Any = [_Batch(train, place, size, labels) for place, size in enumerate(train.sizes)]
    binned = Dataset(pieces, reference=sample, **options)
    binned.construct()
    all_labels = stacked(labels)
    labels.clear()
    binned.set_label(all_labels.y).set_weight(all_labels.weight)
    binned.margin = all_labels.margin
    binned.batches = train
    if spill and not params.get("force_row_wise"):  # By rows, it keeps the bins twice.
        binned.needs = {"force_col_wise": True}
    return [binned, *(dataset_of(rows, options, sample) for rows in valid)]
