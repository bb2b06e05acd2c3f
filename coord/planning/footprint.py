"""About how much memory a study's jobs need."""

from coord import boosters
from coord.base import environment, memory
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.schema import Note, Training, warning

IDLE_SLOT = 150e6
_PER_SCORE = 32  # A row's score, gradient and Hessian for one class.
_GENERATED = 60


def per_slot(training: Training, data: Dataset, is_blend: bool = False) -> float:
    rows = len(data.train.y) + (0 if training.data.folds else len(data.validation.y))
    cells, copies = rows * training.data.features, max(1, training.data.folds)
    binned = sum(boosters.info(name).BYTES_PER_CELL for name in training.boosters) * cells
    scores = _PER_SCORE * rows * (training.data.classes if training.task == "multiclass" else 1)
    raw = 8 * cells * (copies + 2 if training.data.folds else 1)
    if is_blend:  # One fold at a time, beside a copy with generated features.
        return IDLE_SLOT + 8 * (4 * cells + 2 * _GENERATED * rows) + binned + scores
    return IDLE_SLOT + raw + (binned + scores) * copies


def warnings(training: Training, data: Dataset, is_blend: bool = False) -> list[Note]:
    """Only for the local stack: a fleet's memory is not known here."""
    needed, free = per_slot(training, data, is_blend), memory.available()
    if environment.redis_url() or needed < 4 * IDLE_SLOT:
        return []
    fix = "Use a sample of the rows, fewer folds, or a larger machine."
    if needed > free:
        raise InputError(
            f"data.train: a job needs about {memory.spelt(needed)} of memory, and "
            f"{memory.spelt(free)} is free. {fix}"
        )
    if needed * min(8, environment.usable_cores()) <= free:
        return []
    sizes = f"each slot needs about {memory.spelt(needed)}, and {memory.spelt(free)} is free"
    return [warning(f"{sizes}. Set search.max_parallel to {int(free / needed)}.")]
