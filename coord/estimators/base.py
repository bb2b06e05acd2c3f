"""What both estimators do: run a study, and keep its model."""

import inspect
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import base, utils
from sklearn.utils import validation

from coord import client
from coord.base import documents
from coord.errors import quoted
from coord.estimators import inputs, warmth
from coord.estimators.errors import BadInput, as_value_errors
from coord.estimators.rows import Rows
from coord.model import PROFILE, Model, load_model
from coord.schema import Config
from coord.shipping import packaging
from coord.state import views
from coord.storage import hashes
from coord.upgrade import estimators as upgrades

# The arguments that are keys of a study.
_STUDY_KEYS = (
    *("metric", "direction", "model", "name", "comment"),
    *("data", "params", "space", "search", "stop", "resources", "final", "track"),
)
_SEEDS = 2**31


class Estimator(base.BaseEstimator):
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
    ) -> None:
        self.seconds = seconds
        self.trials = trials
        self.metric = metric
        self.direction = direction
        self.model = model
        self.params = params
        self.space = space
        self.search = search
        self.stop = stop
        self.resources = resources
        self.final = final
        self.data = data
        self.track = track
        self.name = name
        self.comment = comment
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.non_deterministic = self.seconds is not None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_files")

    def __getstate__(self) -> Config:
        """Leave out the loaded model. It goes as its files, which later releases read."""
        return {key: value for key, value in super().__getstate__().items() if key != "_model"}

    def __setstate__(self, state: Config) -> None:
        arguments = inspect.signature(type(self)).parameters.values()
        defaults = {arg.name: arg.default for arg in arguments if arg.default is not arg.empty}
        super().__setstate__(upgrades.upgraded(state, defaults))
        if "_files" in state:
            self._model = _load(self._files)

    def _repr_mimebundle_(self, **options: Any) -> Config:
        bundle: Config = super()._repr_mimebundle_(**options)
        if hasattr(self, "_card"):
            bundle["text/html"] = self._card
        return bundle

    @property
    def model_(self) -> Model:
        validation.check_is_fitted(self)
        return self._model

    @property
    def study_(self) -> client.Study:
        """For its trials and its report, which are in the COORD_HOME that fitted it."""
        validation.check_is_fitted(self)
        signature = self.info_["study"]
        if views.folder(signature).exists():
            return client.Study(signature)
        return _StudyElsewhere(self)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share in `Model.importances`, in the order of the columns of `fit`.

        A date's parts, a text's features and generated features count for the columns that they
        are made from. A column that was left out has 0.
        """
        encoding = self.model_.card.encoding
        if encoding.named_columns:
            names = self._names or inputs.numbered_names(self.n_features_in_)
            place_by_name = {name: place for place, name in enumerate(names)}
            made = [source for source in encoding.sources if source not in place_by_name]
            if made:
                raise AttributeError(
                    f"feature_importances_: the preprocessor makes {quoted(made[0])}, which is no "
                    "column of X. Use model_.importances(), or permutation_importance."
                )
            places = [place_by_name[source] for source in encoding.sources]
        else:
            places = [int(source) for source in encoding.sources]
        return np.bincount(places, self.model_.feature_shares, minlength=self.n_features_in_)

    def explain(self, X: Any) -> Any:
        """Return a DataFrame of each column's contribution, as `Model.explain` gives it."""
        with as_value_errors():
            reasons = self.model_.explain(self._table_to_predict(X))
        if hasattr(X, "iloc"):
            reasons.index = X.index
        return reasons

    def package(self, format: str, out: str | os.PathLike[str], rows: Any = None) -> Path:
        """Write the model as "onnx", "mlflow" or "python", which run without coord.

        It needs no study, so it works wherever the estimator is unpickled. The package is checked
        against `predict`: on `rows`, which are like `X`, or else on rows that are made up from
        train's usual values.

        Example:
            >>> pickle.load(file).package("python", "dist")
        """
        model = self.model_
        with as_value_errors():
            table = None if rows is None else self._table_to_predict(rows)
        return self._package(model, format, out, table)

    def _package(
        self,
        model: Model,
        format: str,
        out: str | os.PathLike[str],
        table: Any,
        interval: float | None = None,
    ) -> Path:
        name = self.info_["name"] or self.info_["study"]
        profile = self._files.get(PROFILE)
        with as_value_errors():
            return packaging.package_alone(
                model, profile, format, Path(out), name, self._version, table, interval
            )

    def _table_to_fit(self, X: Any) -> Any:
        X = inputs.collected(X)
        self._names = inputs.column_names(X)
        return inputs.to_fit(self, X)

    def _table_to_predict(self, X: Any) -> Any:
        if self.model_.card.encoding.named_columns:
            return inputs.to_predict(self, X, self._names)
        return inputs.as_matrix(self, X, reset=False)

    def _run_study(self, rows: Rows, task: str, label_keys: Config | None = None) -> None:
        """Fit the model, and keep its files. `label_keys` go under `data`."""
        given_keys = self.data or {}
        for key in "label", "train":
            if key in given_keys:
                raise BadInput(f"data.{key}: fit(X, y) gives that. Remove it.")
        if rows.groups is not None and given_keys.get("group"):
            raise BadInput("data.group: fit's groups give that too. Remove one.")
        fit_keys = {"data": rows.as_data() | (label_keys or {}), "task": task}
        with as_value_errors():
            warmth.hold()
            study = client.submit(documents.merged(self._study_keys(), fit_keys)).wait()
        with study.connected():
            folder = study.folder
            self.info_ = study.summary()
            self._card = study._repr_html_()
            self._version = packaging.version(study.snapshot())
        names = *hashes.listed(folder), hashes.SUMS
        self._files = {name: (folder / name).read_bytes() for name in names}
        self._model = _load(self._files)

    def _study_keys(self) -> Config:
        """Return the keys of the study that the arguments give."""
        seed = self.random_state
        if seed is not None and not isinstance(seed, int | np.integer):
            seed = utils.check_random_state(seed).randint(_SEEDS)
        shorthands = {
            "stop": _without_none({"seconds": self.seconds, "trials": self.trials}),
            "search": _without_none({"seed": seed}),
        }
        given = _without_none({key: getattr(self, key) for key in _STUDY_KEYS})
        study: Config = documents.merged(shorthands, given)
        return study


class _StudyElsewhere(client.Study):
    """The study of an estimator that was fitted in another COORD_HOME, which has its model."""

    def __init__(self, estimator: Estimator) -> None:
        super().__init__(estimator.info_["study"])
        self._estimator = estimator

    def model(self, allow_code: bool = False) -> Model:
        return self._estimator.model_

    def package(
        self,
        format: str,
        out: str | os.PathLike[str],
        rows: Any = None,
        interval: float | None = None,
    ) -> Path:
        return self._estimator._package(self.model(), format, out, rows, interval)


def _load(files: dict[str, bytes]) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return load_model(folder)


def _without_none(keys: Config) -> Config:
    return {key: value for key, value in keys.items() if value is not None}
