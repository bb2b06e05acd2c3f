"""The rows that a job trains and is scored on, with any features that are generated for it."""

from dataclasses import dataclass, replace
from functools import lru_cache

from coord.boosters import folds
from coord.portable.features.expansion import Expansion
from coord.schema import DataPlan
from coord.schema.recipes import Wanted
from coord.storage import Matrix, checkpoints
from coord.training.generation import Generator
from workers.assignment import ScoredTask, TrainingTask
from workers.engines import data
from workers.engines.fits import Share, expanded


@dataclass(frozen=True)
class Inputs:
    share: Share
    valid: dict[str, Matrix]  # By name. It stops by the first.
    expansion: Expansion | None = None
    features: str | None = None  # The key under which `expansion` is stored.

    @property
    def task(self) -> TrainingTask:
        """Its plan has the columns that the booster gets."""
        return self.share.task


def tables(task: TrainingTask) -> data.Tables:
    return data.tables(data.store_at(task.store), task.plan.training.data)


def load(task: TrainingTask) -> None:
    """Read the study's rows, unless the slot has them. Several actors each read their own."""
    if task.actors == 1:
        tables(task)


def for_trial(task: ScoredTask) -> Inputs:
    plan = task.plan.training.data
    if task.job.fold is None and not Wanted.of(task.job.config):
        store = data.store_at(task.store)
        return Inputs(
            Share(task), {name: data.scored(store, digest) for name, digest in plan.valid}
        )
    train, held = fold_rows(tables(task), plan, task.job.fold or 0)
    return _generated(task, train, held, pilot=(train, held), fold=task.job.fold)


def for_refit(task: TrainingTask) -> Inputs:
    if not Wanted.of(task.job.config):
        return Inputs(Share(task, is_refit=True), {})
    plan = task.plan.training.data
    pilot = fold_rows(tables(task), plan, task.plan.folds - 1)
    train = tables(task).train if plan.parts else tables(task).all_rows(plan)
    return _generated(task, train, None, pilot, fold=None)


def fold_rows(tables: data.Tables, plan: DataPlan, fold: int) -> tuple[Matrix, Matrix]:
    """Return the rows that a fold trains on, and those that it holds out."""
    train = tables.train
    if train.fold is None:
        return train, tables.validation
    return folds.trained_on(train, fold, plan.ordered, plan.spans), train.take(train.fold == fold)


def _generated(
    task: TrainingTask,
    train: Matrix,
    held: Matrix | None,
    pilot: tuple[Matrix, Matrix],
    fold: int | None,
) -> Inputs:
    """Add the features that the job wants. A model of the `pilot` rows chooses among them."""
    training, wanted = task.plan.training, Wanted.of(task.job.config)
    name, digest = training.data.valid[0]
    expansion, key = None, None
    if wanted:
        known = rankings(training.data.train, digest, fold, len(train.y))
        generated = Generator(training, train, pilot, known, task.threads).expand(wanted)
        train, expansion = generated.rows, generated.expansion
        content = expansion.save()
        key = checkpoints.features(task.study, task.job.id, content)
        data.store_at(task.store).write(key, content)
        task = replace(task, plan=task.plan.model_copy(update={"training": generated.training}))
    valid = {name: expanded(held, expansion)} if held else {}
    share = Share(task, not held, [train, *valid.values()], expansion)
    return Inputs(share, valid, expansion, key)


@lru_cache(256)
def rankings(train: str, valid: str, fold: int | None, rows: int) -> dict[str, list[int]]:
    """Return the dict in which a slot keeps what pilot models found on these rows."""
    return {}
