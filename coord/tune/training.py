"""A study's booster and data as a Tune trainable."""

import json
import math
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ray import tune

from coord import boosters, model
from coord.base.record import Config, require_format
from coord.boosters import folds
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.metrics.scoring import Scorer
from coord.planning import parameters
from coord.planning.resolve import StudySource, resolve
from coord.schema.plan import MODEL, Plan, Training
from coord.schema.spec import BoosterName

PROGRESS, FORMAT = "progress.json", 1


def trainable(study: StudySource, overrides: Iterable[str] = ()) -> Any:
    """It reports after every `search.min_budget` rounds, with a checkpoint that is a model folder.

    A trial's config may hold the study's dimensions and any of the booster's parameters.
    """
    resolved = resolve(study, overrides)
    asked = resolved.settings.resources
    if not resolved.dataset:
        raise InputError(
            f"{resolved.where}: trial: a trainable needs data. Give Tune your code itself."
        )
    if asked.actors > 1:
        raise InputError(f"{resolved.where}: resources.actors: a Tune trial has one. Use cpus.")
    threads = asked.cpus or 1
    bound = tune.with_parameters(
        train,
        plan=resolved.plan,
        data=resolved.dataset,
        threads=threads,
        on_gpu=asked.gpus > 0,
        code_folders=[str(resolved.folder)],
    )
    return tune.with_resources(bound, {"CPU": threads, "GPU": asked.gpus, **asked.custom})


def train(
    config: Config,
    plan: Plan,
    data: Dataset,
    threads: int,
    on_gpu: bool,
    code_folders: Sequence[str] = (),
) -> None:
    assert plan.training
    name, params = _parameters(plan.training, config)
    start = None
    progress: dict[str, Any] = {"format": FORMAT, "rounds": 0, "best_round": 0, "best_loss": None}
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            progress = json.loads(Path(folder, PROGRESS).read_bytes())
            require_format(progress["format"], FORMAT, "A checkpoint")
            start = Path(folder, boosters.MODEL_FILES[name]).read_bytes()
    rounds, best_round = progress["rounds"], progress["best_round"]
    best_loss = math.inf if progress["best_loss"] is None else progress["best_loss"]
    patience = boosters.patience(name, params) or math.inf
    seed = boosters.seed([plan.search.seed, rounds])
    params |= _on_gpu(name) if on_gpu else {}
    steering, *others = data.valid.values()
    binned = [
        boosters.module(name).bin(plan.training, params, [*part, *others], threads)
        for part in folds.parts(data.train, steering, plan.training.data.ordered)
    ]
    fit = boosters.start(name, params, binned, start, threads, seed)
    scorers = {part: Scorer(plan, rows, code_folders) for part, rows in data.valid.items()}
    card = model.Card.of(name, data.task, data.encoding)
    while rounds < plan.search.max_budget and rounds - best_round < patience:
        for _ in range(min(plan.search.min_budget, plan.search.max_budget - rounds)):
            fit.step()
            rounds += 1
        report: dict[str, Any] = {"rounds": rounds}
        for (part, scorer), predictions in zip(scorers.items(), fit.predict(), strict=True):
            for metric, value in scorer.all(predictions).items():
                report[f"{part}-{metric}"] = value
                report.setdefault(metric, value)
        if (loss := plan.loss(report.get(plan.metric, math.nan))) < best_loss:
            best_loss, best_round = loss, rounds
        progress |= {"rounds": rounds, "best_round": best_round, "best_loss": best_loss}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, boosters.MODEL_FILES[name]).write_bytes(fit.fitted.save())
            Path(folder, model.CARD).write_text(card.model_dump_json())
            if data.preprocessor:
                Path(folder, model.PREPROCESSOR).write_bytes(data.preprocessor)
            Path(folder, PROGRESS).write_text(json.dumps(progress))
            tune.report(report, checkpoint=tune.Checkpoint.from_directory(folder))


def _parameters(training: Training, config: Config) -> tuple[BoosterName, Config]:
    if config.get(MODEL, next(iter(training.boosters))) not in training.boosters:
        raise InputError(
            f'config: the study has no model {config[MODEL]!r}. Add it to its "model".'
        )
    name, chosen = training.choose(config)
    own = {key for booster in training.boosters.values() for key in (*booster.names, *booster.sets)}
    others = {key: value for key, value in config.items() if key not in (*own, MODEL)}
    chosen |= parameters.fixed(others, list(training.boosters))[name]
    return name, boosters.module(name).complete(training, chosen)


def _on_gpu(name: BoosterName) -> Config:
    if name == "lightgbm":
        return {"device_type": "gpu"}
    import xgboost

    # With no usable GPU, XGBoost only warns, and trains on the CPU.
    probe = xgboost.train({"device": "cuda"}, xgboost.DMatrix(np.eye(2), np.arange(2)), 1)
    if json.loads(probe.save_config())["learner"]["generic_param"]["device"] == "cpu":
        raise InputError("resources.gpus: XGBoost found no GPU. Remove it, or give Ray a real one.")
    return {"device": "cuda"}
