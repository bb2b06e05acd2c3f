"""The classifier and the regressor."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn import base, utils
from sklearn.utils import multiclass, validation

from coord.data import spellings
from coord.estimators.base import BadInput, Estimator, as_value_errors, unused
from coord.metrics import is_one_sided, main_name
from coord.portable import decision
from coord.portable.categories import Lookup
from coord.schema import Config


class Classifier(base.ClassifierMixin, Estimator):
    """Boosted trees for classes: by default a blend, after `seconds` of search.

    `X` is a pandas or polars frame, whose text and dates need no encoding, or an array. `trials`
    and `random_state` are short for stop.trials and search.seed. The other arguments are the keys
    of a study, and `metric` may also be a function or the name of a scorer of scikit-learn's.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        info_: What `coord info --json` prints, such as the `expected` score.
        model_, study_: The `coord.Model` and its `coord.Study`.

    Example:
        >>> coord.Classifier(seconds=60, metric="f1").fit(X, y).predict(new_rows)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table, label, y = self._table(X, reset=True), _name_of(y), _one_column(y)
        multiclass.check_classification_targets(y)
        given, label = self.data or {}, unused(label, table)
        is_as_spelt = label in _as_list(given.get("keep", []))
        self.classes_, codes = np.unique(y if is_as_spelt else _spelt_alike(y), return_inverse=True)
        if len(self.classes_) < 2:
            raise BadInput(
                f"y has {len(self.classes_)} class among {len(y)} sample(s). Give it two."
            )
        names = [str(one) for one in self.classes_]
        if not all(name and name == name.strip() for name in names):
            names = [f"class {code}" for code in range(len(names))]
        data: Config = {"label": label}
        data["categorical"] = [*_as_list(given.get("categorical", [])), label]
        metric = main_name(self.metric) if isinstance(self.metric, str) else None
        takes_the_rarer = is_one_sided(metric) or "costs" in (self.final or {})
        if len(names) == 2 and "positive" not in given and not takes_the_rarer:
            data["positive"] = names[1]
        task = "binary" if len(names) == 2 else "multiclass"
        self._fit(table, pa.array(names).take(codes), sample_weight, {"data": data, "task": task})
        self._columns = self.model_.card.encoding.label.encode(pa.chunked_array([names])).astype(
            int
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._shares(X)[:, self._columns]

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class, unless the metric or final.costs had a threshold tuned."""
        shares = self._shares(X)
        if self.model_.threshold is None:  # A tie goes to the first of `classes_`.
            return np.asarray(self.classes_[shares[:, self._columns].argmax(axis=1)])
        chosen = decision.chosen(shares, self.model_.threshold)
        return np.asarray(self.classes_[np.argsort(self._columns)[chosen]])

    def _shares(self, X: Any) -> np.ndarray:
        """Return the probabilities in the model's order of classes."""
        with as_value_errors():
            return self.model_.predict_proba(self._table(X, reset=False))


class Regressor(base.RegressorMixin, Estimator):
    """Boosted trees for numbers. Its arguments and attributes are those of `Classifier`.

    Example:
        >>> coord.Regressor(seconds=60).fit(X, y).predict_interval(new_rows, 0.9)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        table, label = self._table(X, reset=True), _name_of(y)
        y = validation.check_array(
            _one_column(y), ensure_2d=False, dtype=np.float64, input_name="y"
        )
        own = {"data": {"label": unused(label, table)}, "task": "regression"}
        return self._fit(table, pa.array(y), sample_weight, own)

    def predict(self, X: Any) -> np.ndarray:
        with as_value_errors():
            return self.model_.predict(self._table(X, reset=False)).astype(np.float64)

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """For each row, the two ends of an interval that holds that share of true values."""
        with as_value_errors():
            return self.model_.predict_interval(self._table(X, reset=False), level)


def _as_list(names: Any) -> list[Any]:
    return list(names) if isinstance(names, list | tuple) else [names]


def _spelt_alike(y: np.ndarray) -> np.ndarray:
    """Give the labels that differ only in case one spelling, as a study does."""
    values, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    texts = values.tolist()
    if not all(isinstance(one, str) for one in texts):
        return y
    merged = spellings.merged(texts, dict(zip(texts, counts.tolist(), strict=True)))
    if not merged.twins:
        return y
    lookup = Lookup(merged.names, merged.matching)
    names = [merged.names[int(lookup.code(one))] for one in texts]
    return np.array(names, dtype=values.dtype)[places]


def _one_column(y: Any) -> np.ndarray:
    if y is None:
        raise BadInput("It requires y to be passed, but the target y is None.")
    found: np.ndarray = validation.column_or_1d(y, warn=True)
    utils.assert_all_finite(found, input_name="y")
    return found


def _name_of(y: Any) -> str:
    name = None if isinstance(y, Mapping) else getattr(y, "name", None)
    return name if isinstance(name, str) and name.strip() else "label"
