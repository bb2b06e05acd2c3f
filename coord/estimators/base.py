"""What both estimators do: run a study, and keep its model."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas
import pyarrow as pa
from scipy import sparse
from sklearn import base, utils
from sklearn.utils import validation

from coord import client
from coord.base import documents
from coord.data.readers import frames
from coord.data.readers.request import Request
from coord.errors import InputError, listed
from coord.estimators import warmth
from coord.model import Model, load_model
from coord.schema import Config
from coord.storage import hashes

_SECTIONS = "data", "params", "space", "search", "stop", "resources", "final", "track"
_KEYS = "metric", "direction", "model", "name", "comment", *_SECTIONS


class BadInput(InputError, ValueError):
    """scikit-learn and its users expect a ValueError."""


@contextmanager
def as_value_errors() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise BadInput(str(error)) from None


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
        self.seconds, self.trials, self.random_state = seconds, trials, random_state
        self.metric, self.direction, self.model, self.params = metric, direction, model, params
        self.space, self.search, self.stop, self.resources = space, search, stop, resources
        self.final, self.data, self.track = final, data, track
        self.name, self.comment = name, comment

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.non_deterministic = self.seconds is not None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_files")

    @property
    def model_(self) -> Model:
        validation.check_is_fitted(self)
        return self._model

    @property
    def study_(self) -> client.Study:
        """For its trials, its report and its packages. It is in the COORD_HOME that fitted it."""
        validation.check_is_fitted(self)
        return client.Study(self.info_["study"])

    def __getstate__(self) -> Config:
        """The model goes as its files, which later releases read."""
        return {key: value for key, value in super().__getstate__().items() if key != "_model"}

    def __setstate__(self, state: Config) -> None:
        super().__setstate__(state)
        if "_files" in state:
            self._model = _loaded(self._files)

    def _repr_mimebundle_(self, **keys: Any) -> Config:
        bundle: Config = super()._repr_mimebundle_(**keys)
        return bundle | {"text/html": self._card} if hasattr(self, "_card") else bundle

    def explain(self, X: Any) -> Any:
        """A DataFrame of each column's contribution, as `Model.explain` gives it."""
        with as_value_errors():
            reasons = self.model_.explain(self._table(X, reset=False))
        if hasattr(X, "iloc"):
            reasons.index = X.index
        return reasons

    def _table(self, X: Any, reset: bool) -> Any:
        """A frame keeps its types. Columns that have no names are called x0, x1 and so on."""
        if sparse.issparse(X) if reset else self.model_.card.encoding.sparse:
            options = {"accept_sparse": "csr", "ensure_all_finite": False}
            return validation.validate_data(self, X, reset=reset, **options)
        X = X.toarray() if sparse.issparse(X) else X
        if hasattr(X, "collect_schema"):
            X = X.lazy().collect()
        if reset:
            self._names = _names_of(X)
        # An estimator from an earlier release has names only if they were text.
        names = getattr(self, "_names", None) or list(getattr(self, "feature_names_in_", []))
        if _names_of(X) is not None and names:
            return self._by_name(X, names, reset)
        if _names_of(X) is not None:
            validation.validate_data(self, X, reset=reset, skip_check_array=True)
            return _named(frames.table(X, Request(is_strict=True)), None)
        is_text = getattr(X, "dtype", np.dtype(float)).kind in "OUS" and _has_text(X)
        kind = None if is_text else np.float64
        X = validation.validate_data(self, X, reset=reset, dtype=kind, ensure_all_finite=False)
        return _named(frames.table(pandas.DataFrame(X), Request(is_strict=True)), names)

    def _by_name(self, X: Any, names: list[str], reset: bool) -> Any:
        """Return the frame for the model, which matches its columns by name, in any order."""
        own = getattr(X, "column_names", X.columns)
        is_text = all(isinstance(name, str) for name in own)
        if reset:
            # scikit-learn refuses names of mixed types, and keeps only those that are all text.
            shown = X if is_text else np.empty((0, len(names)))
            validation.validate_data(self, shown, skip_check_array=True)
            return frames.table(X, Request(is_strict=True))
        lacking = set(names) - set(map(str, own))
        if lacking and is_text and hasattr(self, "feature_names_in_"):
            validation.validate_data(self, X, reset=False, skip_check_array=True)  # In its words.
        if lacking:
            raise BadInput(f"X lacks {listed(sorted(lacking))}. Give it every column that fit had.")
        return X

    def _fit(self, table: Any, y: pa.Array, weights: Any, own: Config) -> Self:
        if len(y) != (rows := table.shape[0]):
            raise BadInput(f"X and y have inconsistent numbers of samples: {rows}, {len(y)}.")
        if len(y) < 2:
            raise BadInput(f"Got {len(y)} sample(s), and a study needs rows to validate on.")
        data = own["data"]
        if weights is not None:
            weights = validation.check_array(weights, ensure_2d=False, input_name="sample_weight")
            if weights.shape != (len(y),) or not weights.any():
                raise BadInput("sample_weight needs a weight for each row, and not all zero.")
        if sparse.issparse(table):
            data["train"] = table, y.to_numpy(zero_copy_only=False), weights
        else:
            if weights is not None:
                data["weight"] = unused("weight", table)
                table = table.append_column(data["weight"], pa.array(weights.astype(np.float64)))
            data["train"] = table.append_column(data["label"], y)
        with as_value_errors():
            warmth.hold()
            study = client.submit(self._study(own)).wait()
        with study.connected():
            folder, self.info_, self._card = study.folder, study.summary(), study._repr_html_()
        self._files = {n: (folder / n).read_bytes() for n in (*hashes.listed(folder), hashes.SUMS)}
        self._model = _loaded(self._files)
        return self

    def _study(self, own: Config) -> Config:
        seed = self.random_state
        if seed is not None and not isinstance(seed, int | np.integer):
            seed = utils.check_random_state(seed).randint(2**31)
        short = {"stop": {"seconds": self.seconds, "trials": self.trials}, "search": {"seed": seed}}
        short = {
            name: {k: v for k, v in keys.items() if v is not None} for name, keys in short.items()
        }
        given = {key: value for key in _KEYS if (value := getattr(self, key)) is not None}
        if taken := given.get("data", {}).keys() & {"train", "label"}:
            raise InputError(f"data.{min(taken)}: fit(X, y) gives that. Remove it.")
        study: Config = documents.merged(documents.merged(short, given), own)
        return study


def _loaded(files: dict[str, bytes]) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return load_model(folder)


def _names_of(X: Any) -> list[str] | None:
    """Return a frame's column names as text, and None for an array."""
    if not hasattr(X, "columns"):
        return None
    return [str(name) for name in getattr(X, "column_names", X.columns)]


def _named(table: pa.Table, names: list[str] | None) -> pa.Table:
    return table.rename_columns(names or [f"x{at}" for at in range(table.num_columns)])


def _has_text(cells: Any) -> bool:
    return any(isinstance(cell, str) for cell in np.asarray(cells).flat)


def unused(name: str, table: Any) -> str:
    taken = {one.casefold() for one in getattr(table, "column_names", ["weight", "qid"])}
    while name.casefold() in taken:
        name += "_"
    return name
