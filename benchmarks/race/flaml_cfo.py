"""FLAML's AutoML, limited to LightGBM, with its own space and search."""

import time
from copy import copy
from typing import Any

import numpy as np
from flaml import AutoML

from benchmarks.race.heat import Heat


def race(heat: Heat) -> None:
    heat.start()
    train, valid = heat.read("valid")
    automl, is_regression = AutoML(), heat.task == "regression"

    def predict(estimator: Any, x: Any) -> np.ndarray:
        return np.asarray(estimator.predict(x) if is_regression else estimator.predict_proba(x))

    def metric(x: Any, y: Any, estimator: Any, *_: Any, **__: Any) -> tuple[float, dict[str, Any]]:
        """The loss that it would compute itself. This way, each of its leaders can be kept."""
        loss, kept = heat.loss(y, predict(estimator, x)), copy(estimator)
        heat.offer(loss, heat.tester(lambda x: predict(kept, automl._transformer.transform(x))))
        heat.notes["trials"] = heat.notes.get("trials", 0) + 1
        return loss, {}

    automl.fit(
        *train,
        X_val=valid[0],
        y_val=valid[1],
        task="regression" if is_regression else "classification",
        metric=metric,
        estimator_list=["lgbm"],
        time_budget=heat.deadline - time.time(),
        n_jobs=heat.cores,
        seed=heat.seed,
        verbose=0,
    )
    # What a user would get must be the last leader.
    assert np.isclose(heat.tester(lambda x: predict(automl, x))(), heat.leaders[-1][2]())
