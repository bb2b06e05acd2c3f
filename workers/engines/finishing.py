"""What a study's last job adds to its model, from the predictions for held-out rows."""

import numpy as np

from coord.metrics import diagnostics
from coord.schema import Config
from coord.storage import Matrix, checkpoints
from coord.training import intervals
from workers.assignment import TrainingTask
from workers.engines import data


def extras(task: TrainingTask, rows: Matrix, unseen: np.ndarray, threshold: float | None) -> Config:
    """Fields of its `Result`."""
    training = task.plan.training
    found: Config = {"diagnostics": diagnostics.of(training.task, rows, unseen, threshold)}
    if training.task == "regression":
        content = intervals.fit(rows, unseen, training.data.categorical, task.threads).save()
        found["intervals"] = checkpoints.intervals(task.study, task.job.id, content)
        data.store_at(task.store).write(found["intervals"], content)
    return found
