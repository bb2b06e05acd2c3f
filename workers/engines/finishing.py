"""What a study's last job adds to its model, from the predictions for held-out rows."""

import numpy as np

from coord.metrics import diagnostics, drift
from coord.schema import Config
from coord.schema.events import Threshold
from coord.storage import Matrix, checkpoints, matrices
from coord.training import intervals
from workers.assignment import TrainingTask
from workers.engines import data


def extras(
    task: TrainingTask, rows: Matrix, unseen: np.ndarray, threshold: Threshold | None
) -> Config:
    """Fields of its `Result`."""
    training = task.plan.training
    found: Config = {"diagnostics": diagnostics.of(training.task, rows, unseen, threshold)}
    store, categorical = data.store_at(task.store), training.data.categorical
    held_out = matrices.arrays_file({"labels": rows.y, "predictions": unseen})
    store.write(checkpoints.held_out(task.study, task.job.id), held_out)
    files = {}
    if rows.is_sparse:
        rows = rows.labels()
    else:
        files["profile"] = drift.profile(data.tables(store, training.data).train.x, categorical)
    if training.task == "regression":
        files["intervals"] = intervals.fit(rows, unseen, categorical, task.threads).save()
    for name, content in files.items():
        found[name] = checkpoints.extra(task.study, task.job.id, name, content)
        store.write(found[name], content)
    return found
