"""A short fit that shows whether a library will train, and its error if it will not."""

import re

import numpy as np

from coord.schema import DataPlan, Training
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


def brief(error: Exception) -> str:
    """Return a library's error on one line, without its C++ file names and stack."""
    text = str(error).partition("Stack trace")[0]
    text = _SOURCE_LOCATION.sub("", text)
    return " ".join(text.split()).rstrip(" .")
