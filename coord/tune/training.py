"""A study's booster and data as a Tune trainable."""

import json
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ray import tune

from coord import boosters, metrics, model, parameters
from coord.dataset import Dataset
from coord.errors import InputError
from coord.plan import MODEL, Plan, Training
from coord.record import Config, require_format
from coord.resolve import StudySource, resolve
from coord.spec import BoosterName

PROGRESS, FORMAT = "progress.json", 1

# After each round: the model, and a way to get its predictions for each validation set.
Rounds = Iterator[tuple[boosters.Fitted, Callable[[], list[np.ndarray]]]]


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
        train, plan=resolved.plan, data=resolved.dataset, threads=threads, on_gpu=asked.gpus > 0
    )
    return tune.with_resources(bound, {"CPU": threads, "GPU": asked.gpus, **asked.custom})


def train(config: Config, plan: Plan, data: Dataset, threads: int, on_gpu: bool) -> None:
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
    boost = _lightgbm if name == "lightgbm" else _xgboost
    steps = boost(plan.training, data, {**params, "seed": seed}, start, threads, on_gpu)
    card = model.Card(booster=name, task=data.task, encoding=data.encoding)
    while rounds < plan.search.max_budget and rounds - best_round < patience:
        for _ in range(min(plan.search.min_budget, plan.search.max_budget - rounds)):
            (fitted, predict), rounds = next(steps), rounds + 1
        report: dict[str, Any] = {"rounds": rounds}
        for (part, rows), predictions in zip(data.valid.items(), predict(), strict=True):
            for metric, value in metrics.score_all(data.task, rows.y, predictions).items():
                report[f"{part}-{metric}"] = value
                report.setdefault(metric, value)
        if (loss := plan.loss(report.get(plan.metric, math.nan))) < best_loss:
            best_loss, best_round = loss, rounds
        progress |= {"rounds": rounds, "best_round": best_round, "best_loss": best_loss}
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, boosters.MODEL_FILES[name]).write_bytes(fitted.save())
            Path(folder, model.CARD).write_text(card.model_dump_json())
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


def _lightgbm(
    training: Training,
    data: Dataset,
    params: Config,
    start: bytes | None,
    threads: int,
    on_gpu: bool,
) -> Rounds:
    import lightgbm

    from coord.boosters.lightgbm import Fitted, load

    options: dict[str, Any] = {
        "categorical_feature": training.data.categorical,
        "free_raw_data": False,
    }
    train_set = lightgbm.Dataset(data.train.x, data.train.y, **options)
    valid_sets = [lightgbm.Dataset(v.x, v.y, train_set, **options) for v in data.valid.values()]
    params = {**params, "metric": "None", "num_threads": threads}
    booster = lightgbm.train(
        params | ({"device_type": "gpu"} if on_gpu else {}),
        train_set,
        1,
        valid_sets,
        init_model=load(start).booster if start else None,
        keep_training_booster=True,
    )

    def predict() -> list[np.ndarray]:
        found = []
        booster.eval_valid(lambda scores, _: (found.append(scores), ("unused", 0, False))[1])  # type: ignore[func-returns-value]
        return found

    while True:
        yield Fitted(booster, threads), predict
        booster.update()


def _xgboost(
    training: Training,
    data: Dataset,
    params: Config,
    start: bytes | None,
    threads: int,
    on_gpu: bool,
) -> Rounds:
    import xgboost

    from coord.boosters.xgboost import Fitted, feature_types, load

    types = feature_types(training, params)
    train_set, *valid_sets = (
        xgboost.DMatrix(m.x, m.y, feature_types=types, enable_categorical=True, nthread=threads)
        for m in (data.train, *data.valid.values())
    )
    params = {**params, "nthread": threads, "device": "cuda" if on_gpu else "cpu"}
    booster = xgboost.train(params, train_set, 1, xgb_model=load(start).booster if start else None)
    device = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
    if on_gpu and device == "cpu":
        raise InputError("resources.gpus: XGBoost found no GPU. Remove it, or give Ray a real one.")
    while True:
        yield Fitted(booster), lambda: [booster.predict(rows) for rows in valid_sets]
        booster.update(train_set, booster.num_boosted_rounds())
