"""Runs in a peer's own environment: KIND TRAIN TEST LABEL TASK SECONDS. It prints one JSON line."""

import json
import sys
import time

import numpy as np
import pandas as pd


def autogluon(train: str, test: str, label: str, task: str, seconds: float) -> dict:
    """Return its classes, by the threshold that it tunes for F1. It is set up as in the race."""
    from autogluon.tabular import TabularPredictor

    rows = pd.read_csv(train)
    rare = rows[label].value_counts().index[-1]
    predictor = TabularPredictor(label, task, "f1", "model", positive_class=rare, verbosity=0).fit(
        rows,
        presets="best_quality",
        time_limit=seconds,
        calibrate_decision_threshold=True,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        ds_args={"memory_safe_fits": False},
    )
    return {"predictions": predictor.predict(pd.read_csv(test)).tolist()}


def released(train: str, test: str, label: str, task: str, seconds: float) -> dict:
    """Return its test loss, and its time for one row of a DataFrame."""
    import coord

    data = {"train": train, "test": test, "label": label}
    study = coord.submit({"data": data, "task": task, "stop": {"seconds": seconds}}).wait()
    model = study.model()
    rows = pd.read_csv(test)
    times = []
    for place in range(100):
        row = rows[place : place + 1]
        began = time.perf_counter()
        model.predict(row)
        times.append(time.perf_counter() - began)
    return {"ms": 1000 * np.median(times), "loss": next(iter(study.best.metrics["test"].values()))}


if __name__ == "__main__":
    kind, *arguments, limit = sys.argv[1:]
    peer = {"autogluon": autogluon, "released": released}[kind]
    print(json.dumps(peer(*arguments, float(limit))))
