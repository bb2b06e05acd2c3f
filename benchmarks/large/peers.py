"""Plain LightGBM and FLAML, with all rows in memory. Reading them is not timed."""

import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import Any

import lightgbm
import pandas
from pyarrow import dataset
from sklearn.metrics import log_loss

from benchmarks.large.tables import CITIES


def _frame(path: Path) -> tuple[Any, Any]:
    x = dataset.dataset(path).to_table().to_pandas(categories=["city"], self_destruct=True)
    x["city"] = x["city"].astype(pandas.CategoricalDtype(CITIES))
    return x, x.pop("y")


def plain(train: Path, test: Path) -> dict[str, float]:
    x, y = _frame(train)
    new, truth = _frame(test)
    began = time.monotonic()
    booster = lightgbm.train({"objective": "binary", "verbosity": -1}, lightgbm.Dataset(x, y))
    return {"seconds": time.monotonic() - began, "loss": log_loss(truth, booster.predict(new))}


def flaml(train: Path, test: Path, seconds: float) -> dict[str, float]:
    from flaml import AutoML

    x, y = _frame(train)
    new, truth = _frame(test)
    began = time.monotonic()
    # By default it trains on all rows again after its time, which here took longer than that time.
    automl = AutoML(retrain_full="budget")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # CatBoost leaves its logs there.
        automl.fit(x, y, task="classification", metric="log_loss", time_budget=seconds, verbose=0)
    return {"seconds": time.monotonic() - began, "loss": log_loss(truth, automl.predict_proba(new))}
