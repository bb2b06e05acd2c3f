"""A short fit that shows whether a library will train, and its error if it will not."""

import re

import numpy as np

from coord.boosters.protocol import Fit, Trainer
from coord.schema import Config, DataPlan, Training
from coord.storage import Matrix

ROWS, FEATURES, LEVELS = 256, 4, 9
_SOURCE_LOCATION = re.compile(r"^\[[\d:]+\] \S+: | at /\S+, line \d+|\S+\.(?:cpp|h):\d+: ")


def bare_regression(rows: int, features: int, categorical: list[int]) -> Training:
    """Return the plan of a regression on rows that belong to no study, and are in no store."""
    data = DataPlan(
        encoding="",
        train="",
        valid=[],
        test=None,
        rows=rows,
        features=features,
        categorical=categorical,
        classes=0,
    )
    return Training(data=data, task="regression", boosters={})


def probe_table() -> tuple[Training, Matrix]:
    """Return a small table whose last column is a category, so that a fit takes a job's path."""
    x = np.random.default_rng(0).integers(LEVELS, size=(ROWS, FEATURES)).astype(float)
    return bare_regression(ROWS, FEATURES, [FEATURES - 1]), Matrix(x, x[:, 0].copy())


def probe_fit(trainer: Trainer, device: Config) -> Fit:
    """Train and score one round on the probe table, with the parameters that choose a device."""
    training, rows = probe_table()
    params = trainer.complete(training, {}) | device
    binned = trainer.bin(training, params, [rows, rows], threads=1)
    fit = trainer.start(params, binned, None, threads=1, seed=0)
    fit.step()
    fit.predict()
    return fit


def brief(error: Exception) -> str:
    """Return a library's error on one line, without its C++ file names and stack."""
    text = str(error).partition("Stack trace")[0]
    text = _SOURCE_LOCATION.sub("", text)
    return " ".join(text.split()).rstrip(" .")
