"""About how much memory a study's jobs need."""

from collections.abc import Sequence

import numpy as np

from coord import boosters
from coord.base import environment, memory
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.schema import MODEL, Config, Note, Training, TrainingPlan, warning
from coord.schema.recipes import PREFIX, Wanted

# In bytes.
IDLE_SLOT = 150e6
_WORTH_CHECKING = 4 * IDLE_SLOT
_PER_FLOAT = 8
_PER_SCORE = 32  # A row's score, gradient and Hessian for one class.
_PER_BIN = 16  # Its sums of gradients and of Hessians.
_PER_COLUMN = 40_000  # As measured in a slot, beyond what its cells and its histograms explain.
_PER_SPARSE_VALUE = 40
_PER_SPARSE_COLUMN = 20_000
_PER_LEAF = 600  # As measured while a model is saved, which holds its text several times.

# A model's size shows only in training. These are about the largest that default studies gave.
_ROWS_PER_LEAF, _MOST_LEAVES = 3, 1_000_000
_GENERATED_COLUMNS = 60
_SAMPLE_COPIES = 4  # Of a large table: its samples of train and of the held-out rows, and batches.
_MOST_LOCAL_SLOTS = 8
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 2000, 200


def per_slot(plan: TrainingPlan, data: Dataset) -> float:
    """Return the bytes that a slot needs for the largest of the plan's first configurations."""
    training = plan.training
    leaves = min(_MOST_LEAVES, training.data.rows * training.round_trees / _ROWS_PER_LEAF)
    return without_model(plan, data, plan.portfolio) + _PER_LEAF * leaves


def without_model(plan: TrainingPlan, data: Dataset, configs: Sequence[Config]) -> float:
    """Return the bytes that a slot needs for the defaults or `configs`, without the model."""
    training = plan.training
    table = training.data
    kinds = {boosters.kind(training.choose(config)[0]).optional for config in configs}
    idle = IDLE_SLOT + sum(optional.import_bytes for optional in kinds if optional)
    if table.parts:
        return idle + _large_job(plan)
    if table.stored_values:
        values = _PER_SPARSE_VALUE * table.stored_values
        return idle + values + _PER_SPARSE_COLUMN * table.features
    fits = 1 if plan.blend else plan.folds  # A blend's job trains one fold.
    rows = len(data.train.y) if table.folds else len(data.train.y) + len(data.validation.y)
    per_fit = _binned_rows(training, rows) + _histograms(training, data.train.x, configs)
    raw = _raw_rows(training, rows, plan.blend)
    return idle + raw + fits * per_fit + _PER_COLUMN * table.features


def _large_job(plan: TrainingPlan) -> float:
    """Return the bytes of a job on all rows, with the most features that the space allows."""
    training, table = plan.training, plan.training.data
    widest = {
        name: dimension.values[-1]
        for name, dimension in plan.space.items()
        if name.startswith(PREFIX) and dimension.values
    }
    drawn = training.boosters.keys() - training.optional  # The others have only their starts.
    configs = [*plan.portfolio, *({MODEL: model} | widest for model in drawn)]
    per_row = max(boosters.row_bytes(training, config, is_tight=False) for config in configs)
    generated = Wanted.of(widest).most_columns(table.features, table.classes)
    samples = _SAMPLE_COPIES * _PER_FLOAT * table.sample_rows * (table.features + generated)
    return samples + table.rows * per_row


def _raw_rows(training: Training, rows: int, is_blend: bool) -> float:
    cells = rows * training.data.features
    if is_blend:  # The table, one fold's rows, and their copy with generated features.
        return _PER_FLOAT * (4 * cells + 2 * _GENERATED_COLUMNS * rows)
    copies = training.data.folds + 2 if training.data.folds else 1
    return _PER_FLOAT * cells * copies


def _binned_rows(training: Training, rows: int) -> float:
    models = training.boosters.keys() - training.optional  # An optional kind's rows are not kept.
    per_cell = sum(boosters.kind(model).memory.per_cell for model in models)
    return rows * (per_cell * training.data.features + _PER_SCORE * training.round_trees)


def _histograms(training: Training, x: np.ndarray, configs: Sequence[Config]) -> float:
    """Return the bytes of the largest histograms. On a wide table, they are most of a job's."""
    rows, columns = x.shape
    sample = np.sort(x[:: 1 + rows // _SAMPLE_ROWS, :: 1 + columns // _SAMPLE_COLUMNS], axis=0)
    sampled_levels = 1 + (np.diff(sample, axis=0) > 0).sum(axis=0)
    levels = np.resize(sampled_levels, columns)
    defaults = [{MODEL: model} for model in training.boosters]
    bins = []
    for config in *defaults, *configs:
        model, params = training.choose(config)
        bins.append(boosters.kind(model).memory.histogram_bins(params, rows, levels))
    return _PER_BIN * max(bins)


def warnings(plan: TrainingPlan, data: Dataset) -> list[Note]:
    """Warn if the local slots need more memory than is free, and refuse if even one does.

    A fleet's memory is not known here, and a large table's jobs are sized to their worker.
    """
    needed = per_slot(plan, data)
    if environment.redis_url() or plan.training.data.parts or needed < _WORTH_CHECKING:
        return []
    free = memory.available()
    least = without_model(plan, data, configs=())
    if least > free:
        raise InputError(
            f"data.train: a job needs about {memory.spelt(least)} of memory, and "
            f"{memory.spelt(free)} is free. Use a sample of the rows, fewer columns or folds, or "
            "a larger machine."
        )
    slots = min(_MOST_LOCAL_SLOTS, environment.usable_cores())
    if needed * slots <= free:
        return []
    sizes = f"each slot needs about {memory.spelt(needed)}, and {memory.spelt(free)} is free"
    return [warning(f"{sizes}. Set search.max_parallel to {max(1, int(free / needed))}.")]
