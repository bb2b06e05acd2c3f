"""Start a forest's training. Only that imports scikit-learn."""

from collections.abc import Hashable

from coord.base import imports
from coord.boosters.forest.examples import Examples
from coord.boosters.forest.models import head as head
from coord.boosters.forest.models import load as load
from coord.boosters.forest.parameters import DEFAULTS, RANGES
from coord.boosters.parameters import range_problem
from coord.boosters.protocol import Fit, Model
from coord.schema import Config, Training
from coord.storage import Matrix

PREDICTS_EXACTLY = True


def aliases() -> dict[str, str]:
    return {name: name for name in DEFAULTS}


def complete(training: Training, params: Config) -> Config:
    return DEFAULTS | params


def refusal(training: Training, params: Config, sample: Matrix) -> str | None:
    return range_problem(complete(training, params), RANGES)


def binning(training: Training, params: Config) -> Hashable:
    return None


def bin(training: Training, params: Config, sets: list[Matrix], threads: int) -> Examples:
    return Examples.of(training, sets)


def start(params: Config, binned: Examples, model: Model, threads: int, seed: int) -> Fit:
    imports.show_slow_libraries()
    from coord.boosters.forest import growing

    return growing.Fit(params, binned, seed)
