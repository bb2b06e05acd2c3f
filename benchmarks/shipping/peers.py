"""Runs in a peer's own environment, as FUNCTION ARGUMENT... It prints one JSON line."""

import json
import sys
import time
from collections.abc import Callable

import pandas as pd

TIMED_ROWS = 20_000


def autogluon(train: str, test: str, label: str, task: str, seconds: str) -> dict:
    """Return its classes, by the threshold that it tunes for F1. It is set up as in the race."""
    from autogluon.tabular import TabularPredictor

    rows = pd.read_csv(train)
    rare = rows[label].value_counts().index[-1]
    predictor = TabularPredictor(label, task, "f1", "model", positive_class=rare, verbosity=0).fit(
        rows,
        presets="best_quality",
        time_limit=float(seconds),
        calibrate_decision_threshold=True,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        ds_args={"memory_safe_fits": False},
    )
    return {"predictions": predictor.predict(pd.read_csv(test)).tolist()}


def rows_a_second(predict: Callable, x: pd.DataFrame) -> int:
    """Time a DataFrame of rows that are drawn from these, after a call to warm up."""
    rows = x.sample(TIMED_ROWS, replace=True, random_state=0, ignore_index=True)
    predict(rows[:500])
    began = time.perf_counter()
    predict(rows)
    return round(TIMED_ROWS / (time.perf_counter() - began))


def loaded(folder: str, test: str, label: str) -> int:
    """Return the rows a second that this environment's coord predicts with a study's model."""
    import coord

    return rows_a_second(coord.load_model(folder).predict, pd.read_csv(test).drop(columns=label))


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    print(json.dumps({"autogluon": autogluon, "loaded": loaded}[name](*arguments)))
