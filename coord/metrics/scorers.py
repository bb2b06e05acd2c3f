"""scikit-learn's scorers as metrics of a user's own: `coord.metrics.scorers:NAME`."""

from collections.abc import Callable
from typing import Any

import numpy as np


def __getattr__(name: str) -> Callable[..., float]:
    from sklearn import base, metrics

    if name not in metrics.get_scorer_names():
        raise AttributeError(name)
    scorer = metrics.get_scorer(name)

    class Numbers(base.RegressorMixin, base.BaseEstimator):
        """A scorer wants an estimator. This one is given its predictions as its rows."""

        def predict(self, given: np.ndarray) -> np.ndarray:
            return given

    class Classes(base.ClassifierMixin, base.BaseEstimator):
        def predict_proba(self, given: np.ndarray) -> np.ndarray:
            return given if given.ndim == 2 else np.column_stack([1 - given, given])

        def predict(self, given: np.ndarray) -> np.ndarray:
            return np.asarray(self.predict_proba(given).argmax(axis=1))

    def score(y_true: np.ndarray, y_pred: np.ndarray, sample_weight: Any = None) -> float:
        estimator = Numbers() if is_for_numbers(name) else Classes()
        estimator.classes_ = np.arange(y_pred.shape[1] if y_pred.ndim == 2 else 2)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(scorer(estimator, y_pred, y_true, **weights))

    return score


def is_for_numbers(name: str) -> bool:
    return name.endswith(("_error", "_deviance", "_variance", "_error_score"))
