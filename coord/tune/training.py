"""A study's booster and data as a Tune trainable."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ray import tune

from coord import boosters
from coord.boosters import folds
from coord.client import resolve
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.planning import parameters
from coord.planning.resolve import StudySource
from coord.schema import MODEL, BoosterName, Config, Training, TrainingPlan
from coord.training.evaluation import Evaluation
from coord.training.loop import Loop
from coord.training.stopping import EarlyStopping
from coord.tune import checkpoints


def trainable(study: StudySource, overrides: Iterable[str] = ()) -> Any:
    """Return a Tune trainable for a study's data and booster. The arguments are `coord.submit`'s.

    It reports after every `search.min_budget` rounds, with a checkpoint that is a model folder.
    A trial's config may hold the study's dimensions and any of the booster's parameters.

    Example:
        >>> tune.Tuner(coord.tune.trainable("study.json"), param_space={"eta": tune.uniform(0, 1)})
    """
    resolved = resolve(study, [*overrides, "final.ensemble=1"])
    resources = resolved.settings.resources
    if not resolved.dataset:
        raise InputError(f"{resolved.where}: trial: a trainable needs data. Give Tune your code.")
    if resources.actors > 1:
        raise InputError(f"{resolved.where}: resources.actors: a Tune trial has one. Use cpus.")
    threads = resources.cpus or 1
    bound = tune.with_parameters(
        train,
        plan=resolved.plan,
        data=resolved.dataset,
        threads=threads,
        on_gpu=resources.gpus,
        code_folders=[str(resolved.folder)],
    )
    return tune.with_resources(bound, {"CPU": threads, "GPU": resources.gpus, **resources.custom})


def train(
    config: Config,
    plan: TrainingPlan,
    data: Dataset,
    threads: int,
    on_gpu: float,  # Its share of a card, or 0.
    code_folders: Sequence[str] = (),
) -> None:
    """Run one Tune trial, from its checkpoint if it has one."""
    booster, params = _parameters(plan.training, config)
    device = _gpu_parameters(booster, on_gpu) if on_gpu else {}
    stopping = EarlyStopping(plan.search.max_budget, boosters.patience(booster, params))
    saved_model = None
    checkpoint = tune.get_checkpoint()
    if checkpoint:
        saved_model, stopping = checkpoints.read(checkpoint, stopping)
    stopping.observe(math.inf)  # It may have been stopped after its last report.
    if stopping.rounds_left <= 0:
        return

    binned = _bin_folds(booster, plan.training, params | device, data, threads)
    seed = boosters.seed([plan.search.seed, stopping.rounds])
    fit = boosters.start(booster, params | device, binned, saved_model, threads, seed)
    evaluation = Evaluation(plan, data.valid, code_folders)

    def report(fitted: Callable[[], boosters.Fitted]) -> None:
        values: Config = {"rounds": stopping.rounds}
        for set_name, predictions in zip(data.valid, fit.predict(), strict=True):
            for metric, value in evaluation.scorers[set_name].all(predictions).items():
                values[f"{set_name}-{metric}"] = value
                values.setdefault(metric, value)
        with checkpoints.written(booster, params, fitted().save(), data, stopping) as latest:
            tune.report(values, checkpoint=latest)

    every = plan.search.min_budget
    Loop(evaluation, stopping, lambda _: every, report, due=stopping.rounds + every).run(fit)


def _parameters(training: Training, config: Config) -> tuple[BoosterName, Config]:
    """Return the booster of a Tune config, and all its parameters."""
    if MODEL in config and config[MODEL] not in training.boosters:
        raise InputError(f'config: the study has no model {config[MODEL]!r}. Add it to "model".')
    dimensions = {MODEL}
    for planned in training.boosters.values():
        dimensions.update(planned.names, planned.sets)
    other_keys = {key: value for key, value in config.items() if key not in dimensions}
    booster, params = training.choose(config)
    params |= parameters.fixed(other_keys, list(training.boosters))[booster]
    return booster, boosters.module(booster).complete(training, params)


def _gpu_parameters(booster: BoosterName, share: float) -> Config:
    outcome = boosters.probe_gpu(booster, share)
    if isinstance(outcome, str):
        raise InputError(f"resources.gpus: {booster} did not train on a GPU: {outcome}. Remove it.")
    return outcome


def _bin_folds(
    booster: BoosterName, training: Training, params: Config, data: Dataset, threads: int
) -> list[Any]:
    other_sets = list(data.valid.values())[1:]
    binned = []
    for trained_on, held_out in folds.parts(data.train, data.validation, data.ordered, data.spans):
        sets = [trained_on, held_out, *other_sets]
        binned.append(boosters.bin(booster, training, params, sets, threads))
    return binned
