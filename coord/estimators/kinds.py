"""The classifier and the regressor. Users' pickles name this module, so they must stay in it."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn import base
from sklearn.utils import multiclass, validation

from coord.data import spellings
from coord.estimators import rows
from coord.estimators.base import Estimator
from coord.estimators.errors import BadInput, as_value_errors
from coord.metrics import is_one_sided, main_name
from coord.portable import decision
from coord.portable.categories import Lookup
from coord.schema import Config


class Classifier(base.ClassifierMixin, Estimator):
    """Boosted trees for classes: by default a blend, after `seconds` of search.

    `X` is a pandas or polars frame, whose text and dates need no encoding, or an array. `trials`
    and `random_state` are short for stop.trials and search.seed. `class_weight` is "balanced" or a
    dict by label, and multiplies each row's weight. The other arguments are the keys of a study,
    and `metric` may also be a function or the name of a scorer of scikit-learn's.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        feature_importances_: Each column's share in the model. They add up to 1.
        info_: What `coord info --json` prints, such as the `expected` score.
        model_, study_: The `coord.Model` and its `coord.Study`.

    Example:
        >>> coord.Classifier(seconds=60, metric="f1").fit(X, y).predict(new_rows)
    """

    # scikit-learn finds an estimator's parameters in this signature, so it repeats them all.
    def __init__(
        self,
        seconds: float | None = 60,
        *,
        trials: int | None = None,
        metric: str | Callable[..., float] | None = None,
        direction: str | None = None,
        model: str | list[str] | None = None,
        params: Config | None = None,
        space: Config | str | None = None,
        search: Config | None = None,
        stop: Config | None = None,
        resources: Config | None = None,
        final: Config | None = None,
        data: Config | None = None,
        track: Any = None,
        name: str | None = None,
        comment: str | None = None,
        random_state: Any = None,
        class_weight: str | dict[Any, float] | None = None,
    ) -> None:
        super().__init__(
            seconds,
            trials=trials,
            metric=metric,
            direction=direction,
            model=model,
            params=params,
            space=space,
            search=search,
            stop=stop,
            resources=resources,
            final=final,
            data=data,
            track=track,
            name=name,
            comment=comment,
            random_state=random_state,
        )
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run a study. Rows with the same value in `groups` are held out together."""
        table = self._table_to_fit(X)
        label_name = rows.label_name(y, table)
        y = rows.checked_labels(y)
        codes = self._learn_classes(y, label_name)
        rows.require_label_for_each_row(table, y)
        names = _class_names(self.classes_)
        training_rows = rows.Rows(
            table=table,
            label_name=label_name,
            labels=pa.array(names).take(codes),
            weights=self._row_weights(codes, sample_weight),
            groups=rows.group_codes(groups, len(y)),
        )
        task = "binary" if len(names) == 2 else "multiclass"
        self._run_study(training_rows, task, self._label_keys(label_name, names))
        # For each of `classes_`, its place among the model's classes.
        self._columns = self.model_.card.encoding.label.encode(pa.chunked_array([names])).astype(
            int
        )
        self._warn_of_weighted_rule()
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._model_probabilities(X)[:, self._columns]

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class, unless the metric or final.costs had a rule tuned."""
        probabilities = self._model_probabilities(X)
        if self.model_.threshold is None:  # A tie goes to the first of `classes_`.
            chosen = probabilities[:, self._columns].argmax(axis=1)
        else:
            chosen_in_model = decision.chosen(probabilities, self.model_.threshold)
            chosen = np.argsort(self._columns)[chosen_in_model]
        return np.asarray(self.classes_[chosen])

    def _model_probabilities(self, X: Any) -> np.ndarray:
        """Return the probabilities in the model's order of classes."""
        with as_value_errors():
            return self.model_.predict_proba(self._table_to_predict(X))

    def _learn_classes(self, y: np.ndarray, label_name: str) -> np.ndarray:
        """Set `classes_`, and return each row's place among them."""
        multiclass.check_classification_targets(y)
        if label_name not in self._listed_under("keep"):
            y = _spelt_alike(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        count = len(self.classes_)
        if count < 2:
            raise BadInput(f"y has {count} class among {len(y)} sample(s). Give it two.")
        return np.asarray(codes)

    def _row_weights(self, codes: np.ndarray, sample_weight: Any) -> np.ndarray | None:
        weights = rows.checked_weights(sample_weight, len(codes))
        if self.class_weight is None:
            return weights
        given_keys = self.data or {}
        if given_keys.get("weight"):
            raise BadInput(
                "data.weight does not go with class_weight. Take that column out of X, and give "
                "it to fit as sample_weight."
            )
        for key in "valid", "test":
            if given_keys.get(key) is not None:
                raise BadInput(
                    f"data.{key} does not go with class_weight, which weighs only the rows of X. "
                    'Give fit a sample_weight in its place, and that table a column "weight".'
                )
        by_class = rows.class_weights(self.class_weight, self.classes_, np.bincount(codes))
        return by_class[codes] if weights is None else by_class[codes] * weights

    def _label_keys(self, label_name: str, names: list[str]) -> Config:
        """Return the keys under `data` that make the label's values classes."""
        keys: Config = {"categorical": [*self._listed_under("categorical"), label_name]}
        takes_the_rarer = is_one_sided(self._metric_name) or self._has_costs
        is_positive_chosen = takes_the_rarer or "positive" in (self.data or {})
        if len(names) == 2 and not is_positive_chosen:
            keys["positive"] = names[1]
        return keys

    def _warn_of_weighted_rule(self) -> None:
        if self.class_weight is None or self.model_.threshold is None:
            return
        # Balanced accuracy is the same under any weights of classes.
        if self._has_costs or self._metric_name != "balanced_accuracy":
            warnings.warn(
                "class_weight also weighs the rows on which the threshold is tuned and the model "
                "is scored. For the best score on rows that count alike, leave it out: the "
                "threshold already allows for rare classes.",
                stacklevel=3,
            )

    @property
    def _metric_name(self) -> str | None:
        return main_name(self.metric) if isinstance(self.metric, str) else None

    @property
    def _has_costs(self) -> bool:
        return "costs" in (self.final or {})

    def _listed_under(self, key: str) -> list[Any]:
        """Return the columns that a key of `data` names."""
        names = (self.data or {}).get(key, [])
        return list(names) if isinstance(names, list | tuple) else [names]


class Regressor(base.RegressorMixin, Estimator):
    """Boosted trees for numbers. It has `Classifier`'s arguments and attributes, but for classes.

    Example:
        >>> coord.Regressor(seconds=60).fit(X, y).predict_interval(new_rows, 0.9)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run a study. Rows with the same value in `groups` are held out together."""
        table = self._table_to_fit(X)
        labels = validation.check_array(
            rows.checked_labels(y), ensure_2d=False, dtype=np.float64, input_name="y"
        )
        rows.require_label_for_each_row(table, labels)
        training_rows = rows.Rows(
            table=table,
            label_name=rows.label_name(y, table),
            labels=pa.array(labels),
            weights=rows.checked_weights(sample_weight, len(labels)),
            groups=rows.group_codes(groups, len(labels)),
        )
        self._run_study(training_rows, "regression")
        return self

    def predict(self, X: Any) -> np.ndarray:
        with as_value_errors():
            return self.model_.predict(self._table_to_predict(X)).astype(np.float64)

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Return, for each row, the ends of an interval that holds that share of true values."""
        with as_value_errors():
            return self.model_.predict_interval(self._table_to_predict(X), level)


def _class_names(classes: np.ndarray) -> list[str]:
    """Return the classes as text. If a study would trim one or take it for a gap, number them."""
    names = [str(label) for label in classes]
    if all(name and name == name.strip() for name in names):
        return names
    return [f"class {code}" for code in range(len(names))]


def _spelt_alike(y: np.ndarray) -> np.ndarray:
    """Give the labels that differ only in case one spelling, as a study does."""
    distinct, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    labels = distinct.tolist()
    if not all(isinstance(label, str) for label in labels):
        return y
    merged = spellings.merged(labels, dict(zip(labels, counts.tolist(), strict=True)))
    if not merged.twins:
        return y
    lookup = Lookup(merged.names, merged.matching)
    respelt = [merged.names[int(lookup.code(label))] for label in labels]
    return np.array(respelt, dtype=distinct.dtype)[places]
