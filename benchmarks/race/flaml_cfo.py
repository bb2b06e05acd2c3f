"""FLAML's AutoML, with its own learners, validation and last refit."""

import time

import pandas as pd
from flaml import AutoML

from benchmarks.race.heat import Heat


def race(heat: Heat) -> None:
    table = heat.table()
    is_regression = heat.task == "regression"
    automl = AutoML()
    heat.start()
    automl.fit(
        dataframe=pd.read_csv(table),
        label=heat.label,
        task="regression" if is_regression else "classification",
        metric="rmse" if is_regression else "log_loss",
        time_budget=heat.deadline - time.time(),
        n_jobs=heat.cores,
        seed=heat.seed,
        verbose=0,
    )
    heat.stop()
    if is_regression:
        heat.finish(automl.predict)
    else:
        heat.finish(automl.predict_proba, automl.classes_)
