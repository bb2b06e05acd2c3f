"""What a stored model predicts: from the file that its job left, or else from the model itself."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from coord import boosters
from coord.blending import margins
from coord.boosters import folds
from coord.features import expansion
from coord.portable.ensemble import Ensemble, Member
from coord.schema import Config
from coord.schema.results import Calibration, StoredModel
from coord.storage import Matrix, Store, checkpoints, prediction_files, sets
from coord.storage.matrix import stacked
from workers.assignment import TrainingTask
from workers.engines import data

# A file's arrays for the held-out rows: at the best round, and at rounds that other rows chose.
# Those for the other sets are named by the sets' hashes.
HELD, UNBIASED = "held", "unbiased"
WORTH_COMPILING = 2000  # Rows. The library predicts fewer before the engine is ready.

Weighted = tuple[Config, StoredModel, float]  # A model with its configuration and its weight.


def write(task: TrainingTask, model_key: str, arrays: dict[str, np.ndarray]) -> None:
    content = prediction_files.arrays_file(arrays)
    data.store_at(task.store).write(checkpoints.predictions(model_key), content)


def load(task: TrainingTask, config: Config, model: StoredModel) -> Member:
    """Load a model of that configuration. NotStored if a file is lost or damaged."""
    store, booster = data.store_at(task.store), task.plan.training.choose(config)[0]
    fitted = boosters.load(booster, store.read(str(model.key)), task.threads)
    generated = expansion.load(store.read(model.features)) if model.features else None
    return Member(booster, 1, fitted, None if model.is_trimmed else model.rounds, generated)


def ensemble(task: TrainingTask, models: list[Weighted], calibration: Calibration) -> Ensemble:
    """Load those models, so that they predict just as they will from the study's folder."""
    members = [
        replace(load(task, config, model), weight=weight) for config, model, weight in models
    ]
    if not task.plan.training.data.stored_values:
        members = [boosters.compiled(member) for member in members]
    link = margins.link_of(task.plan)
    return Ensemble(members, link, calibration.scale, calibration.centre, task.threads)


def check(task: TrainingTask, model: StoredModel) -> None:
    """Raise NotStored unless all of a model's files are whole."""
    store = data.store_at(task.store)
    for key in model.keys:
        store.read(key)
    if model.has_predictions:
        _read(store, str(model.key))


def held_out(task: TrainingTask, config: Config, model: StoredModel) -> dict[str, np.ndarray]:
    """Return `HELD` and `UNBIASED` for the rows that a model was scored on."""
    store = data.store_at(task.store)
    if model.has_predictions:
        return _stored_held_out(store, str(model.key))
    rows = data.scored(store, task.plan.training.data.valid[0][1])
    held = folds.predict(load(task, config, model).fitted, rows, model.rounds)
    return {HELD: held, UNBIASED: held}


def for_other_set(task: TrainingTask, config: Config, model: StoredModel, name: str) -> np.ndarray:
    """Return a model's predictions for a set that is only scored."""
    digest = task.plan.training.data.other_sets[name]
    if model.has_predictions:
        stored = _read(data.store_at(task.store), str(model.key))
        if digest in stored:  # If not, the set came after the search.
            return stored[digest]
    return of_set(task, load(task, config, model), name)


def of_other_sets(task: TrainingTask, member: Member) -> dict[str, np.ndarray]:
    """Predict each set that is only scored, for a model's file of predictions."""
    other_sets = task.plan.training.data.other_sets
    return {digest: of_set(task, member, name) for name, digest in other_sets.items()}


def batches(task: TrainingTask, name: str) -> Iterator[Matrix]:
    """Yield the rows of a set that is only scored."""
    return sets.batches(data.store_at(task.store), task.plan.training.data, name, data.scored)


def of_set(task: TrainingTask, member: Member, name: str) -> np.ndarray:
    """Predict a set that is only scored."""
    predicted, is_compiled = [], False
    for rows in batches(task, name):
        if len(rows.y) >= WORTH_COMPILING and not rows.is_sparse and not is_compiled:
            member, is_compiled = boosters.compiled(member), True
        predicted.append(member.predict(rows.x, rows.margin))
    return np.concatenate(predicted)


def labels(task: TrainingTask, name: str) -> Matrix:
    return stacked([rows.labels() for rows in batches(task, name)])


def _read(store: Store, model_key: str) -> dict[str, np.ndarray]:
    return prediction_files.read_all(store.read(checkpoints.predictions(model_key)))


@lru_cache(256)
def _stored_held_out(store: Store, model_key: str) -> dict[str, np.ndarray]:
    arrays = _read(store, model_key)
    held = arrays[HELD].astype(np.float64)
    return {HELD: held, UNBIASED: arrays.get(UNBIASED, held).astype(np.float64, copy=False)}
