"""A study's booster and data as a Tune trainable."""

import json
import math
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ray import tune

from coord import boosters, model
from coord.boosters import folds
from coord.client import resolve
from coord.data.encoded_data import Dataset
from coord.errors import InputError
from coord.planning import parameters
from coord.planning.resolve import StudySource
from coord.schema import MODEL, BoosterName, Config, Training, TrainingPlan, require_format
from coord.storage import hashes
from coord.training.evaluation import Evaluation
from coord.training.loop import Loop
from coord.training.stopping import EarlyStopping

PROGRESS, FORMAT = "progress.json", 1


def trainable(study: StudySource, overrides: Iterable[str] = ()) -> Any:
    """A Tune trainable for a study's data and booster. The arguments are those of `coord.submit`.

    It reports after every `search.min_budget` rounds, with a checkpoint that is a model folder.
    A trial's config may hold the study's dimensions and any of the booster's parameters.

    Example:
        >>> tune.Tuner(coord.tune.trainable("study.json"), param_space={"eta": tune.uniform(0, 1)})
    """
    resolved = resolve(study, [*overrides, "final.ensemble=1"])
    asked = resolved.settings.resources
    if not resolved.dataset:
        raise InputError(f"{resolved.where}: trial: a trainable needs data. Give Tune your code.")
    if asked.actors > 1:
        raise InputError(f"{resolved.where}: resources.actors: a Tune trial has one. Use cpus.")
    threads = asked.cpus or 1
    fixed: Config = {"plan": resolved.plan, "data": resolved.dataset}
    fixed["code_folders"] = [str(resolved.folder)]
    bound = tune.with_parameters(train, threads=threads, on_gpu=asked.gpus, **fixed)
    return tune.with_resources(bound, {"CPU": threads, "GPU": asked.gpus, **asked.custom})


def train(
    config: Config,
    plan: TrainingPlan,
    data: Dataset,
    threads: int,
    on_gpu: float,  # Its share of a card, or 0.
    code_folders: Sequence[str] = (),
) -> None:
    name, params = _parameters(plan.training, config)
    booster, file, start = boosters.module(name), boosters.MODEL_FILES[name], None
    if isinstance(device := booster.probe_gpu(on_gpu) if on_gpu else {}, str):
        raise InputError(f"resources.gpus: {name} did not train on a GPU: {device}. Remove it.")
    stopping = EarlyStopping(plan.search.max_budget, boosters.patience(name, params))
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            progress = json.loads(Path(folder, PROGRESS).read_bytes())
            require_format(progress.pop("format"), FORMAT, "A checkpoint")
            stopping = replace(stopping, **{k: v for k, v in progress.items() if v is not None})
            start = Path(folder, file).read_bytes()
    stopping.observe(math.inf)  # It may have been stopped after its last report.
    if stopping.rounds_left <= 0:
        return
    params, others = params | device, list(data.valid.values())[1:]
    parts = folds.parts(data.train, data.validation, data.ordered, data.spans)
    binned = [boosters.bin(name, plan.training, params, [*p, *others], threads) for p in parts]
    seed = boosters.seed([plan.search.seed, stopping.rounds])
    fit = boosters.start(name, params, binned, start, threads, seed)
    evaluation = Evaluation(plan, data.valid, code_folders)
    card = model.Card.of(name, data.task, data.encoding)

    def report(fitted: Callable[[], boosters.Fitted]) -> None:
        values: Config = {"rounds": stopping.rounds}
        for part, predictions in zip(data.valid, fit.predict(), strict=True):
            for metric, value in evaluation.scorers[part].all(predictions).items():
                values[f"{part}-{metric}"] = value
                values.setdefault(metric, value)
        progress = {key: getattr(stopping, key) for key in ("rounds", "best_round", "best_loss")}
        files = {file: fitted().save(), model.CARD: card.model_dump_json().encode()}
        if data.preprocessor:
            files[model.PREPROCESSOR] = data.preprocessor
        files[hashes.SUMS] = hashes.sums(files)
        with tempfile.TemporaryDirectory() as folder:
            for file_name, content in files.items():
                Path(folder, file_name).write_bytes(content)
            Path(folder, PROGRESS).write_text(json.dumps({"format": FORMAT, **progress}))
            tune.report(values, checkpoint=tune.Checkpoint.from_directory(folder))

    every = plan.search.min_budget
    Loop(evaluation, stopping, lambda _: every, report, due=stopping.rounds + every).run(fit)


def _parameters(training: Training, config: Config) -> tuple[BoosterName, Config]:
    if config.get(MODEL, next(iter(training.boosters))) not in training.boosters:
        raise InputError(f'config: the study has no model {config[MODEL]!r}. Add it to "model".')
    name, chosen = training.choose(config)
    own = {key for booster in training.boosters.values() for key in (*booster.names, *booster.sets)}
    others = {key: value for key, value in config.items() if key not in (*own, MODEL)}
    chosen |= parameters.fixed(others, list(training.boosters))[name]
    return name, boosters.module(name).complete(training, chosen)
