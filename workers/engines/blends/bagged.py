"""The stored files of a blend's members. One that is damaged is trained again."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from coord import boosters
from coord.blending import margins
from coord.features import expansion
from coord.portable.ensemble import Ensemble, Member
from coord.schema import BlendPlan, Job, Result, Task
from coord.schema.events import Candidate, Parent
from coord.storage import Matrix, NotStored, Store, checkpoints, matrices
from workers.assignment import Orders, TrainingTask
from workers.engines import data
from workers.engines.blends import member

HELD, UNBIASED = 0, 1
TIMED_ROWS = 30


def stacked(task: TrainingTask, one: Candidate, which: int) -> np.ndarray:
    """Its margins for the rows that its folds hold out."""
    store, kind = data.store_at(task.store), task.plan.training.task
    return np.concatenate([held_margins(store, key, kind)[which] for key in one.folds])


@lru_cache(256)
def held_margins(store: Store, model: str, task: Task) -> list[np.ndarray]:
    content = store.read(checkpoints.member_predictions(model))
    arrays = matrices.read_arrays(content, "held", "unbiased")
    return [margins.of(task, array.astype(np.float64)) for array in arrays]


def models(task: TrainingTask, one: Candidate, shipped: Sequence[int]) -> dict[str, float]:
    """Their keys, with their shares of the member's weight."""
    assert isinstance(task.plan, BlendPlan)
    keys = [*filter(None, [one.refit]), *(one.folds[fold] for fold in shipped)]
    return dict(zip(keys, task.plan.shares(len(shipped), bool(one.refit)), strict=False))


def predictions(task: TrainingTask, one: Candidate, model: str, digest: str) -> np.ndarray:
    """For a set that is only scored. One that came after the search is predicted now."""
    store = data.store_at(task.store)
    stored = matrices.read_all(store.read(checkpoints.member_predictions(model)))
    if digest in stored:
        return stored[digest]
    rows = member.other_rows(store, digest)
    x, margin = rows.x, rows.margin
    for key in _features(store, model)[:1]:
        x, margin = expansion.load(store.read(key)).apply(x, margin)
    name = task.plan.training.choose(one.config)[0]
    return boosters.load(name, store.read(model), task.threads).predict_in_bulk(x, None, margin)


def _features(store: Store, model: str) -> list[str]:
    return [key for key in store.sizes(model.rpartition("/")[0]) if key.endswith(".features")]


def is_whole(task: TrainingTask, one: Candidate, shipped: Sequence[int] | None = None) -> bool:
    """Its held-out predictions, or else all the files of the folds that are `shipped`."""
    store = data.store_at(task.store)

    def check(key: str) -> None:
        if shipped is None:
            held_margins(store, key, task.plan.training.task)
            return
        matrices.read_all(store.read(checkpoints.member_predictions(key)))
        for name in key, *_features(store, key):
            store.read(name)

    for key in one.folds if shipped is None else models(task, one, shipped):
        try:
            try:
                check(key)
            except NotStored as error:
                print(f"Trial {one.trial} is trained again. {error}", flush=True)
                _train_again(task, one, key)
                check(key)
        except NotStored:
            print(f"That gave another model, so trial {one.trial} is left out.", flush=True)
            return False
    return True


def _train_again(task: TrainingTask, one: Candidate, key: str) -> None:
    """A job that was neither resumed nor cut short writes the same files again."""
    name, attempt, rounds = checkpoints.about_model(key)
    job = Job(id=name, trial=one.trial, config=one.config, budget=task.plan.search.max_budget)
    changes: dict[str, object] = {"fold": one.folds.index(key)} if key != one.refit else {}
    if key == one.refit:
        parent = Parent(budget=rounds, result=Result(value=0))
        changes = {"kind": "refit", "budget": rounds, "parent": parent}
        changes["config"] = one.refit_config or one.config
    data.store_at(task.store).remove(checkpoints.progress(task.study, name))
    member.execute(replace(task, job=job.model_copy(update=changes), attempt=attempt), Orders())


def row_seconds(
    task: TrainingTask, members: Sequence[tuple[Candidate, Sequence[int]]], rows: Matrix
) -> float:
    """What those folds' models take together to predict one row, as a shipped blend does."""
    store, training, pieces = data.store_at(task.store), task.plan.training, []
    for one, folds in members:
        for key in models(task, one, folds):
            generated = [expansion.load(store.read(name)) for name in _features(store, key)[:1]]
            name = training.choose(one.config)[0]
            fitted = boosters.load(name, store.read(key))
            pieces.append(Member(name, 1 / len(members), fitted, None, next(iter(generated), None)))
    blend = Ensemble(pieces, margins.link(training.task))
    return member.row_seconds(blend.predict, rows, TIMED_ROWS)
