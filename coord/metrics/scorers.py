"""scikit-learn's scorers as metrics of a user's own: `coord.metrics.scorers:NAME`."""

from collections.abc import Callable
from typing import Any

import numpy as np


def __getattr__(name: str) -> Callable[..., float]:
    """Return the scorer of that name, as a function of labels and predictions."""
    from sklearn import base, metrics

    if name not in metrics.get_scorer_names():
        raise AttributeError(name)
    scorer = metrics.get_scorer(name)

    # A scorer wants an estimator and its rows. These two are given the predictions as their rows.
    class Regressor(base.RegressorMixin, base.BaseEstimator):
        def predict(self, predictions: np.ndarray) -> np.ndarray:
            return predictions

    class Classifier(base.ClassifierMixin, base.BaseEstimator):
        def predict_proba(self, predictions: np.ndarray) -> np.ndarray:
            if predictions.ndim == 2:
                return predictions
            return np.column_stack([1 - predictions, predictions])

        def predict(self, predictions: np.ndarray) -> np.ndarray:
            return np.asarray(self.predict_proba(predictions).argmax(axis=1))

    def score(y_true: np.ndarray, y_pred: np.ndarray, sample_weight: Any = None) -> float:
        estimator = Regressor() if is_for_numbers(name) else Classifier()
        estimator.classes_ = np.arange(y_pred.shape[1] if y_pred.ndim == 2 else 2)
        if sample_weight is None:
            return float(scorer(estimator, y_pred, y_true))
        return float(scorer(estimator, y_pred, y_true, sample_weight=sample_weight))

    return score


def is_for_numbers(name: str) -> bool:
    return name.endswith(("_error", "_deviance", "_variance", "_error_score"))
