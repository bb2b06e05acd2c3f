"""What both clients and workers need to know of each booster: its parameters and model format."""

import re
from collections.abc import Hashable, Sequence
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np

from coord.base.record import Config
from coord.schema.plan import Training
from coord.schema.spec import BoosterName, Task
from coord.storage.matrices import Matrix

MODEL_FILES: dict[BoosterName, str] = {"lightgbm": "model.txt", "xgboost": "model.ubj"}
# The objectives that predict what a task needs, its default first. Any other is a regression's.
_OBJECTIVES: dict[Task, dict[BoosterName, tuple[str, ...]]] = {
    "binary": {
        "lightgbm": ("binary", "cross_entropy", "xentropy"),
        "xgboost": ("binary:logistic",),
    },
    "multiclass": {"lightgbm": ("multiclass", "softmax"), "xgboost": ("multi:softprob",)},
    "regression": {"lightgbm": ("regression",), "xgboost": ("reg:squarederror",)},
    "ranking": {
        "lightgbm": ("lambdarank", "rank_xendcg", "xendcg"),
        "xgboost": ("rank:ndcg", "rank:pairwise", "rank:map"),
    },
}

BUDGET = "search.max_budget sets the rounds"
STOPPING = "every job stops early by itself"
THREADS = "resources.cpus sets the threads"
DEVICE = "resources.gpus chooses the device"
SEED = "search.seed sets every seed"
METRIC = 'the top-level "metric" sets it'
CLASSES = "the label decides it"


class Fitted(Protocol):
    """A trained model. `rounds` uses only that many of its first rounds."""

    def predict(
        self, x: np.ndarray, rounds: int | None = None, margin: np.ndarray | None = None
    ) -> np.ndarray: ...

    def save(self, rounds: int | None = None) -> bytes: ...

    def gains(self) -> np.ndarray:
        """What each feature's splits took off the loss."""


class Fit(Protocol):
    """A model in training."""

    @property
    def fitted(self) -> Fitted: ...

    def step(self) -> bool:
        """Train a round. False if there is nothing more to learn."""

    def predict(self) -> list[np.ndarray]:
        """For each of its validation sets, at the cost of the new rounds alone."""


class Booster(Protocol):
    RESERVED: dict[str, str]  # Parameters that coord sets, each with what to use in its place.

    def aliases(self) -> dict[str, str]:
        """Every accepted parameter name, with its main name."""

    def complete(self, training: Training, params: Config) -> Config:
        """`params` as the booster is to be given them."""

    def refusal(self, training: Training, params: Config, sample: Matrix) -> str | None:
        """Why the booster will not train with `params`, if it will not."""

    def load(self, content: bytes, threads: int = 0) -> Fitted: ...

    def binning(self, training: Training, params: Config) -> Hashable:
        """Equal for parameters that can train on the same binned data."""

    def bin(self, training: Training, params: Config, sets: list[Matrix], threads: int) -> Any:
        """Train and then the validation sets, as the booster keeps them."""

    def start(
        self, params: Config, binned: Any, model: bytes | None, threads: int, seed: int
    ) -> Fit:
        """Training that goes on from `model`, if there is one."""


def module(name: BoosterName) -> Booster:
    return cast(Booster, import_module(f"coord.boosters.{name}.training"))


def load(name: BoosterName, checkpoint: bytes, threads: int = 0) -> Fitted:
    from coord.boosters import folds

    members = [module(name).load(content, threads) for content in folds.contents(checkpoint)]
    return members[0] if len(members) == 1 else folds.Folded(members)


def start(
    name: BoosterName,
    params: Config,
    binned: list[Any],
    model: bytes | None,
    threads: int,
    seed: int,
) -> Fit:
    """`binned` has an entry for each fold, or just one."""
    from coord.boosters import folds

    models: Sequence[bytes | None] = folds.contents(model) if model else [None] * len(binned)
    pairs = zip(binned, models, strict=True)
    return folds.together([module(name).start(params, *pair, threads, seed) for pair in pairs])


def task_of(objective: object) -> Task:
    named = (t for t, each in _OBJECTIVES.items() if any(objective in one for one in each.values()))
    return next(named, "regression")


def implied(name: BoosterName, training: Training, params: Config) -> Config:
    """`params` with what the task implies. It imports no booster."""
    extra: Config = {"objective": _OBJECTIVES[training.task][name][0]}
    if training.task == "multiclass":
        extra["num_class"] = training.data.classes
    if name == "xgboost" and training.data.folds:
        extra["seed_per_iteration"] = True  # Or the folds would share one stream of random numbers.
    if any(key.endswith("bagging_fraction") for key in params):
        extra["bagging_freq"] = 1  # Without it, LightGBM ignores the fraction.
    return {**extra, **params}


def brief(error: Exception) -> str:
    """A booster's error without its C++ file names and stack."""
    text = str(error).partition("Stack trace")[0]
    text = re.sub(r"^\[[\d:]+\] \S+: | at /\S+, line \d+", "", text)
    return " ".join(text.split()).rstrip(" .")


def objective_problem(training: Training, params: Config) -> str | None:
    """An objective of another task trains without complaint, and its scores mean nothing."""
    objective = params.get("objective")
    if objective is None or training.task == task_of(objective):
        return None
    return f"that objective does not predict what the task {training.task} needs"


def patience(booster: str, params: dict[str, object]) -> int | None:
    """Rounds without a gain after which a job stops: more for a slow learner.

    None for DART and the linear booster. They change what earlier rounds made, so their first
    rounds are no model.
    """
    kind = params.get("boosting") or params.get("booster")
    if kind in ("dart", "gblinear") or params.get("rate_drop"):
        return None
    rate = float(str(params.get("learning_rate") or (0.1 if booster == "lightgbm" else 0.3)))
    return round(min(300, max(30, 4 / rate)))


def seed(entropy: list[int]) -> int:
    """Include the starting round: the same seed on resuming would replay the first row samples."""
    return int(np.random.SeedSequence(entropy).generate_state(1)[0] >> 1)


def refit_seed(search_seed: int) -> int:
    return seed([search_seed, 0, 0])
