"""Each setting of final.speed beside default CatBoost: test loss, rows a second and one row."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn import metrics

import coord
from benchmarks import tables
from benchmarks.shipping import peers, studies

SETTINGS = "balanced", "best", "fast"  # The later two reuse the search of the first.
TIMED_DICTS = 200


def microseconds(call: Callable, rows: list) -> int:
    """Return the median time of a call on one row."""
    times = []
    for row in rows:
        began = time.perf_counter()
        call(row)
        times.append(time.perf_counter() - began)
    return round(1e6 * np.median(times))


def _measured(predict: Callable, classes: Any, x: pd.DataFrame, y: pd.Series) -> dict[str, Any]:
    if classes is None:
        loss = metrics.root_mean_squared_error(y, predict(x))
    else:
        places = {str(name): place for place, name in enumerate(classes)}
        loss = metrics.log_loss(y.map(str).map(places), predict(x), labels=range(len(places)))
    return {"loss": float(f"{loss:.6g}"), "rows/s": peers.rows_a_second(predict, x)}


def _catboost(table: tables.Table, x: pd.DataFrame, y: pd.Series, seconds: float) -> dict[str, Any]:
    train = pd.read_csv(studies.files(table)[0])
    labels = train.pop(table.label)
    text = list(train.select_dtypes(exclude="number"))

    def filled(rows: pd.DataFrame) -> pd.DataFrame:
        return (
            rows.astype(dict.fromkeys(text, object))
            .fillna(dict.fromkeys(text, ""))
            .astype(dict.fromkeys(text, str))
        )

    is_regression = table.task == "regression"
    kind = catboost.CatBoostRegressor if is_regression else catboost.CatBoostClassifier
    deadline = time.time() + seconds
    watch = argparse.Namespace(after_iteration=lambda _: time.time() < deadline)
    model = kind(verbose=False, allow_writing_files=False)
    model.fit(filled(train), labels, cat_features=text, callbacks=[watch])
    if is_regression:
        return _measured(model.predict, None, filled(x), y)
    return _measured(model.predict_proba, model.classes_, filled(x), y)


def _untuned_microseconds(model: coord.Model, table: tables.Table) -> int:
    """Time LightGBM's defaults on a row that is ready for them."""
    rows = model.labelled_rows(studies.files(table)[0], {})
    params = {"objective": table.task, "verbosity": -1}
    if table.task == "multiclass":
        params["num_class"] = len(model.classes)
    booster = lightgbm.train(params, lightgbm.Dataset(rows.x, rows.y))
    return microseconds(booster.predict, list(rows.x[:TIMED_DICTS, None]))


def measure(table: tables.Table, options: argparse.Namespace) -> dict[str, Any]:
    x = pd.read_csv(table.data["test"])
    y = x.pop(table.label)
    by_entrant = {}
    for setting in SETTINGS:
        study = studies.fitted(table, options.seconds, final={"speed": setting})
        began = time.perf_counter()
        model = coord.load_model(study.folder)
        predict = model.predict if model.classes is None else model.predict_proba
        predict(x[:1])
        loading = round(time.perf_counter() - began, 2)
        by_entrant[setting] = _measured(predict, model.classes, x, y) | {
            "µs": microseconds(predict, x[:TIMED_DICTS].to_dict("records")),
            "load": loading,
            "models": len(model.ensemble.members),
            "expected": float(f"{study.info()['expected']['value']:.6g}"),
        }
        if setting == "best" and options.peer:
            arguments = "loaded", study.folder, table.data["test"], table.label
            by_entrant["best, in the peer"] = {"rows/s": studies.peer(options.peer, *arguments)}
    by_entrant["CatBoost"] = _catboost(table, x, y, options.seconds)
    by_entrant["untuned"] = {"µs": _untuned_microseconds(model, table)}
    return {
        f"{entrant}: {name}": figure
        for entrant, figures in by_entrant.items()
        for name, figure in figures.items()
    }
