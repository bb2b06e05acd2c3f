"""The boosters. Each is a folder that follows `protocol`, and a name in `spec.BoosterName`."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from coord.boosters import folds, openmp
from coord.boosters.common import RATE, brief
from coord.boosters.protocol import (
    Anatomy,
    Distributed,
    Fit,
    Fitted,
    Info,
    Model,
    Script,
    Spaces,
    Trainer,
)
from coord.boosters.scaling import Converter, Scaling
from coord.errors import InputError, listed
from coord.metrics import aims
from coord.metrics.aims import Aim
from coord.portable.links import Link
from coord.schema import BOOSTERS, BoosterName, ByBooster, Config, Task, Training
from coord.schema.spec import CORE_BOOSTERS
from coord.storage import Matrix
from coord.storage.parts import Batches

log = logging.getLogger(__name__)

ROW_BYTES = 32  # Its label and weight, and its place among a tree's leaves.
OUTPUT_BYTES = 20  # Its score, gradient and Hessian for one class.


def installed() -> list[BoosterName]:
    return [name for name in BOOSTERS if find_spec(name)]


def versions() -> dict[str, str]:
    """Of those that are installed. A build may have a name of its own, such as xgboost-cpu."""
    found: dict[str, str] = {}
    for name in installed():
        origin = Path(str(getattr(find_spec(name), "origin", "")))
        for path in origin.parents[1].glob(f"{name}*.dist-info"):
            if not path.name.startswith(f"{name}_ray"):
                found[name] = path.stem.rpartition("-")[2]
    return found


def installation(name: BoosterName) -> str:
    """The command that installs its library."""
    return f"`pip install {name}`" if name in CORE_BOOSTERS else f"`pip install 'coord[{name}]'`"


def require(name: BoosterName) -> None:
    if not find_spec(name):
        raise InputError(f"{name} is not installed. Run {installation(name)}.")


def _loader(part: str, needs_library: bool = False) -> Callable[[BoosterName], Any]:
    @cache
    def load_part(name: BoosterName) -> Any:
        if needs_library:
            require(name)
        with openmp.needed_by(name):
            return import_module(f"coord.boosters.{name}.{part}")

    return load_part


info: Callable[[BoosterName], Info] = _loader("info")
spaces: Callable[[BoosterName], Spaces] = _loader("spaces")
script: Callable[[BoosterName], Script] = _loader("script")
module: Callable[[BoosterName], Trainer] = _loader("training", needs_library=True)
anatomy: Callable[[BoosterName], Anatomy] = _loader("anatomy", needs_library=True)
distributed: Callable[[BoosterName], Distributed] = _loader("distributed", needs_library=True)

MODEL_FILES = {name: info(name).MODEL_FILE for name in BOOSTERS}
METRICS = {objective: m for name in BOOSTERS for objective, m in info(name).METRICS.items()}


def load(name: BoosterName, checkpoint: bytes, threads: int = 0) -> Fitted:
    members = [module(name).load(content, threads) for content in folds.contents(checkpoint)]
    return members[0] if len(members) == 1 else folds.Folded(members)


def scaling_of(name: BoosterName, training: Training, params: Config) -> Scaling:
    return Scaling.of(info(name), params, training)


def converter(
    name: BoosterName, training: Training, params: Config, sets: list[Matrix]
) -> Converter:
    return Converter(module(name), scaling_of(name, training, params), [s.margin for s in sets])


@dataclass(frozen=True)
class _Scaled:
    binned: Any
    how: Converter


def bin(
    name: BoosterName, training: Training, params: Config, sets: list[Matrix], threads: int
) -> Any:
    """Train and then the validation sets, for `start`."""
    how = converter(name, training, params, sets)
    binned = module(name).bin(training, params, list(map(how.scaling.rows, sets)), threads)
    return _Scaled(binned, how) if how.scaling.moves_labels else binned


def bin_batches(
    name: BoosterName,
    training: Training,
    params: Config,
    train: Batches,
    valid: list[Matrix],
    threads: int,
    spill: str | None = None,
) -> Any:
    how = converter(name, training, params, [train.sample, *valid])
    scaled = train.changed(how.scaling.rows), list(map(how.scaling.rows, valid))
    binned = module(name).bin_batches(training, params, *scaled, threads, spill)
    return _Scaled(binned, how) if how.scaling.moves_labels else binned


def row_bytes(training: Training, is_tight: bool) -> float:
    """The memory that a row of a large table takes in a fit, with the booster that takes most."""
    cell = max(info(name).BATCHED_BYTES[is_tight] for name in training.boosters)
    return cell * training.data.features + ROW_BYTES + OUTPUT_BYTES * training.data.outputs


def start(
    name: BoosterName, params: Config, binned: list[Any], model: Model, threads: int, seed: int
) -> Fit:
    """`binned` has an entry for each fold, or just one."""

    def one(rows: Any, origin: Model) -> Fit:
        if not isinstance(rows, _Scaled):
            return module(name).start(params, rows, origin, threads, seed)
        return rows.how.fit(one(rows.binned, rows.how.origin(origin)))

    models: Sequence[Model] = folds.contents(model) if model else [None] * len(binned)
    return folds.together([one(*pair) for pair in zip(binned, models, strict=True)])


def task_of(objective: object) -> Task:
    known = (pair for name in BOOSTERS for pair in info(name).OBJECTIVES.items())
    return next((task for task, objectives in known if objective in objectives), "regression")


def aim_of(name: BoosterName, params: Config) -> Aim | None:
    """Return what a model of numbers estimates with these parameters."""
    stem, key, default = info(name).METRICS.get(str(params.get("objective")), ("rmse", "", None))
    return aims.of(f"{stem}@{params.get(key, default)}" if key else stem)


def link_of(training: Training) -> Link:
    """Return how the study's raw scores, and so its margins, become predictions."""
    if training.task == "binary":
        return "sigmoid"
    if training.task == "multiclass":
        return "softmax"
    name, params = training.choose({})
    if params.get("objective") in info(name).ON_LOG_SCALE:
        return "exp"
    return "expm1" if training.log_labels else "identity"


def class_weights(name: BoosterName, params: Config, sizes: np.ndarray) -> list[float]:
    """Return what `params` makes a row of each class count for, or nothing if they are equal."""
    known = np.where(sizes > 0, sizes, sizes.max()).astype(np.float64)
    try:
        weights = info(name).class_weights(params, known)
    except (TypeError, ValueError):
        return []  # The booster refuses such a value in its own words, before any job.
    if len(weights) != len(sizes) or len(set(weights)) == 1:
        return []
    return [float(f"{weight:.6g}") for weight in weights]


def implied(name: BoosterName, training: Training, params: Config) -> Config:
    return info(name).implied(training, params)


def for_job(training: Training, config: Config, devices: ByBooster) -> tuple[BoosterName, Config]:
    """Return the booster of a configuration, and all its parameters on a worker with `devices`.

    Any pool may turn out to have a GPU. A job that asks for what a GPU would drop uses the CPU.
    """
    name, chosen = training.choose(config)
    params = module(name).complete(training, chosen)
    unasked = [*training.defaults.get(name, {}).items(), *info(name).NEUTRAL.items()]
    asked = {key for key, value in chosen.items() if (key, value) not in unasked}
    dropped = sorted(asked.intersection(info(name).NOT_ON_GPU.split()))
    if name in devices and dropped:
        log.warning("%s has no %s on a GPU, so this job uses the CPU.", name, listed(dropped))
        return name, params
    return name, params | devices.get(name, {})


def objective_problem(training: Training, params: Config) -> str | None:
    """An objective of another task trains without complaint, and its scores mean nothing."""
    objective = params.get("objective")
    if objective is None or training.task == task_of(objective):
        return None
    return f"that objective does not predict what the task {training.task} needs"


def patience(name: BoosterName, params: Config) -> int | None:
    """Rounds without a gain after which a job stops: more for a slow learner. None for never."""
    if info(name).rewrites_rounds(params):
        return None
    return round(min(300, max(30, 4 / float(params.get(RATE) or info(name).DEFAULT_RATE))))


def seed(entropy: list[int]) -> int:
    """Include the starting round: the same seed on resuming would replay the first row samples."""
    return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)


def job_seed(search_seed: int, trial: int, start: int, fold: int | None) -> int:
    """Return the seed of a trial's job that begins after `start` rounds."""
    entropy = [search_seed, trial, start]
    if fold:
        entropy.append(fold)
    return seed(entropy)


def refit_seed(search_seed: int) -> int:
    return seed([search_seed, 0, 0])
