"""Turn scikit-learn's `X` into a table. A frame keeps its types; an array's columns go by place.

scikit-learn's `validate_data` records `n_features_in_` and `feature_names_in_` on the estimator
when it is told to reset, and otherwise holds `X` to them.
"""

from typing import Any

import numpy as np
import pandas
import pyarrow as pa
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from coord.data.readers import frames
from coord.data.readers.request import Request
from coord.errors import listed
from coord.estimators.errors import BadInput

_TEXT_KINDS = "OUS"  # Of NumPy's types.


def collected(X: Any) -> Any:
    """Return `X`, with the rows of a lazy frame of polars' worked out."""
    return X.lazy().collect() if hasattr(X, "collect_schema") else X


def column_names(X: Any) -> list[str] | None:
    """Return a frame's column names as text, and None for an array."""
    if not hasattr(X, "columns"):
        return None
    return [str(name) for name in _own_names(X)]


def numbered_names(count: int) -> list[str]:
    """Return what the columns of an array are called."""
    return [f"x{place}" for place in range(count)]


def to_fit(estimator: BaseEstimator, X: Any) -> Any:
    """Return an Arrow table, or a CSR matrix if `X` is sparse."""
    if sparse.issparse(X):
        return as_matrix(estimator, X, reset=True)
    names = column_names(X)
    if not names:
        return _by_place(estimator, X, None, reset=True)
    # scikit-learn refuses names of mixed types, and keeps only those that are all text.
    shown = X if _has_text_names(X) else np.empty((0, len(names)))
    validate_data(estimator, shown, skip_check_array=True)
    return frames.table(X, Request(is_strict=True))


def to_predict(estimator: BaseEstimator, X: Any, names: list[str] | None) -> Any:
    """Return `X` for a model of named columns. `names` are those of `fit`, if it had a frame."""
    X = X.toarray() if sparse.issparse(X) else collected(X)
    given_names = column_names(X)
    if given_names is None or not names:
        return _by_place(estimator, X, names, reset=False)
    lacking = set(names) - set(given_names)
    if not lacking:
        return X  # The model matches its columns by name, in any order.
    if _has_text_names(X) and hasattr(estimator, "feature_names_in_"):
        validate_data(estimator, X, reset=False, skip_check_array=True)  # It raises in its words.
    raise BadInput(f"X lacks {listed(sorted(lacking))}. Give it every column that fit had.")


def as_matrix(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    return validate_data(estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)


def _by_place(estimator: BaseEstimator, X: Any, names: list[str] | None, reset: bool) -> pa.Table:
    if hasattr(X, "columns"):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    else:
        dtype = None if _has_text(X) else np.float64
        array = validate_data(estimator, X, reset=reset, dtype=dtype, ensure_all_finite=False)
        X = pandas.DataFrame(array)
    table = frames.table(X, Request(is_strict=True))
    return table.rename_columns(names or numbered_names(table.num_columns))


def _own_names(frame: Any) -> Any:
    return getattr(frame, "column_names", frame.columns)  # Arrow's `columns` are the cells.


def _has_text_names(frame: Any) -> bool:
    return all(isinstance(name, str) for name in _own_names(frame))


def _has_text(X: Any) -> bool:
    if not hasattr(X, "dtype") or X.dtype.kind not in _TEXT_KINDS:
        return False
    return any(isinstance(cell, str) for cell in np.asarray(X).flat)
