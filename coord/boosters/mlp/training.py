"""Start a network's training. Only that imports PyTorch."""

from collections.abc import Hashable

from coord.boosters.mlp import parameters
from coord.boosters.mlp.examples import Examples
from coord.boosters.mlp.models import head as head
from coord.boosters.mlp.models import load as load
from coord.boosters.protocol import Fit, Model
from coord.schema import Config, Training
from coord.storage import Matrix

PREDICTS_EXACTLY = False  # It trains in 32 bits, and its saved model predicts in 64.


def aliases() -> dict[str, str]:
    return {name: name for name in parameters.DEFAULTS}


def complete(training: Training, params: Config) -> Config:
    return parameters.DEFAULTS | {"device": "cpu"} | params


def refusal(training: Training, params: Config, sample: Matrix) -> str | None:
    return parameters.problem(complete(training, params))


def binning(training: Training, params: Config) -> Hashable:
    return params["ramps"], params["frequency"] > 0


def bin(training: Training, params: Config, sets: list[Matrix], threads: int) -> Examples:
    return Examples.of(training, params, sets)


def start(params: Config, binned: Examples, model: Model, threads: int, seed: int) -> Fit:
    from coord.boosters.mlp import descent

    return descent.Fit(params, binned, load(model) if model else None, threads, seed)
