"""AutoGluon's `best_quality` preset, with every model that it can train without a download.

It fits its folds one after another, each on all cores. Its default starts a Ray process for each
fold, and on two cores that takes most of a minute.
"""

from importlib import import_module
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

from benchmarks.race.heat import Heat


def race(heat: Heat) -> None:
    for library in "lightgbm", "xgboost", "catboost", "torch", "fastai.tabular.all":
        import_module(library)
    table = heat.table()
    is_regression = heat.task == "regression"
    heat.start()
    predictor = TabularPredictor(
        heat.label,
        problem_type=heat.task,
        eval_metric="root_mean_squared_error" if is_regression else "log_loss",
        path="model",
        learner_kwargs={"random_state": heat.seed},
    ).fit(
        pd.read_csv(table),
        presets="best_quality",
        time_limit=heat.seconds,
        num_cpus=heat.cores,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        ds_args={"memory_safe_fits": False},
    )
    heat.stop()
    heat.notes["models"] = len(predictor.model_names())
    # As it advises for deployment: only the models that predict, and those in memory.
    shipped = predictor.clone_for_deployment("shipped", return_clone=True)
    shipped.persist()
    predict = shipped.predict if is_regression else shipped.predict_proba
    heat.finish(predict, shipped.class_labels, Path("shipped").rglob("*"))
