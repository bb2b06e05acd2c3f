"""About how much memory a study's jobs need."""

from collections.abc import Sequence

import numpy as np

from coord import boosters
from coord.base import environment, memory
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.schema import MODEL, Config, Note, Training, warning

IDLE_SLOT = 150e6
_PER_SCORE = 32  # A row's score, gradient and Hessian for one class.
_PER_BIN = 16  # Its sums of gradients and of Hessians.
_PER_COLUMN = 40_000  # As measured in a slot, beyond what its cells and its histograms explain.
_PER_VALUE, _PER_SPARSE_COLUMN = 40, 20_000
_GENERATED = 60
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 2000, 200


def per_slot(
    training: Training, data: Dataset, is_blend: bool = False, configs: Sequence[Config] = ()
) -> float:
    """For the booster's defaults, or the one of `configs` that needs most."""
    if data.parts:
        return 2 * IDLE_SLOT + data.rows * boosters.row_bytes(training, is_tight=False)
    if values := training.data.stored_values:
        return IDLE_SLOT + _PER_VALUE * values + _PER_SPARSE_COLUMN * training.data.features
    own = _for_rows(training, data, is_blend) + _for_histograms(training, data, is_blend, configs)
    return own + _PER_COLUMN * training.data.features


def _for_histograms(
    training: Training, data: Dataset, is_blend: bool, configs: Sequence[Config]
) -> float:
    """On a wide table, they are most of it."""
    x = data.train.x
    sample = np.sort(x[:: 1 + len(x) // _SAMPLE_ROWS, :: 1 + x.shape[1] // _SAMPLE_COLUMNS], axis=0)
    levels = np.resize(1 + (np.diff(sample, axis=0) > 0).sum(axis=0), x.shape[1])
    chosen = map(training.choose, [*({MODEL: name} for name in training.boosters), *configs])
    most = max(boosters.info(name).histogram_bins(one, len(x), levels) for name, one in chosen)
    return _PER_BIN * most * (1 if is_blend else max(1, training.data.folds))


def _for_rows(training: Training, data: Dataset, is_blend: bool) -> float:
    rows = len(data.train.y) + (0 if training.data.folds else len(data.validation.y))
    cells, copies = rows * training.data.features, max(1, training.data.folds)
    binned = sum(boosters.info(name).BYTES_PER_CELL for name in training.boosters) * cells
    scores = _PER_SCORE * rows * training.round_trees
    raw = 8 * cells * (copies + 2 if training.data.folds else 1)
    if is_blend:  # One fold at a time, beside a copy with generated features.
        return IDLE_SLOT + 8 * (4 * cells + 2 * _GENERATED * rows) + binned + scores
    return IDLE_SLOT + raw + (binned + scores) * copies


def warnings(
    training: Training, data: Dataset, is_blend: bool = False, configs: Sequence[Config] = ()
) -> list[Note]:
    """Only for the local stack: a fleet's memory is not known here."""
    needed, free = per_slot(training, data, is_blend, configs), memory.available()
    if environment.redis_url() or data.parts or needed < 4 * IDLE_SLOT:
        return []
    fix = "Use a sample of the rows, fewer columns or folds, or a larger machine."
    if (least := per_slot(training, data, is_blend)) > free:
        raise InputError(
            f"data.train: a job needs about {memory.spelt(least)} of memory, and "
            f"{memory.spelt(free)} is free. {fix}"
        )
    if needed * min(8, environment.usable_cores()) <= free:
        return []
    sizes = f"each slot needs about {memory.spelt(needed)}, and {memory.spelt(free)} is free"
    return [warning(f"{sizes}. Set search.max_parallel to {max(1, int(free / needed))}.")]
