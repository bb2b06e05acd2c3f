"""What both clients and workers need to know of each booster: its parameters and model format."""

import re
from importlib import import_module
from typing import Protocol, cast

import numpy as np

from coord.matrices import Matrix
from coord.plan import Training
from coord.record import Config
from coord.spec import BoosterName

MODEL_FILES: dict[BoosterName, str] = {"lightgbm": "model.txt", "xgboost": "model.ubj"}
_OBJECTIVES = {
    "lightgbm": {"binary": "binary", "multiclass": "multiclass", "regression": "regression"},
    "xgboost": {
        "binary": "binary:logistic",
        "multiclass": "multi:softprob",
        "regression": "reg:squarederror",
    },
}
# The objectives that predict probabilities.
_FOR_CLASSES = {
    "binary": ("binary", "binary:logistic", "cross_entropy", "xentropy"),
    "multiclass": ("multiclass", "softmax", "multi:softprob"),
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

    def predict(self, x: np.ndarray, rounds: int | None = None) -> np.ndarray: ...

    def save(self, rounds: int | None = None) -> bytes: ...


class Booster(Protocol):
    RESERVED: dict[str, str]  # Parameters that coord sets, each with what to use in its place.

    def aliases(self) -> dict[str, str]:
        """Every accepted parameter name, with its main name."""

    def complete(self, training: Training, params: Config) -> Config:
        """`params` as the booster is to be given them."""

    def refusal(self, training: Training, params: Config, sample: Matrix) -> str | None:
        """Why the booster will not train with `params`, if it will not."""

    def load(self, content: bytes, threads: int = 0) -> Fitted: ...


def module(name: BoosterName) -> Booster:
    return cast(Booster, import_module(f"coord.boosters.{name}"))


def implied(name: BoosterName, training: Training, params: Config) -> Config:
    """`params` with what the task implies. It imports no booster."""
    extra: Config = {"objective": _OBJECTIVES[name][training.task]}
    if training.task == "multiclass":
        extra["num_class"] = training.data.classes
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
    tasks = [task for task, names in _FOR_CLASSES.items() if objective in names] or ["regression"]
    if objective is None or training.task in tasks:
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
