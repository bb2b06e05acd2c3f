"""CatBoost's defaults on the whole table, stopped only by the deadline."""

import time
from pathlib import Path
from types import SimpleNamespace

import catboost
import pandas as pd

from benchmarks.race.heat import Heat


def race(heat: Heat) -> None:
    table = heat.table()
    is_regression = heat.task == "regression"
    heat.start()
    x = pd.read_csv(table)
    y = x.pop(heat.label)
    text = list(x.select_dtypes(exclude="number"))

    def filled(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(**{name: rows[name].map(str) for name in text})

    kind = catboost.CatBoostRegressor if is_regression else catboost.CatBoostClassifier
    model = kind(random_seed=heat.seed, thread_count=heat.cores, verbose=False)
    watch = SimpleNamespace(after_iteration=lambda _: time.time() < heat.deadline)
    model.fit(filled(x), y, cat_features=text, callbacks=[watch])
    heat.stop()
    model.save_model("model.cbm")
    predict = model.predict if is_regression else model.predict_proba
    classes = None if is_regression else model.classes_
    heat.finish(lambda rows: predict(filled(rows)), classes, [Path("model.cbm")])
