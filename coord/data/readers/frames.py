"""A DataFrame of any library, as an Arrow table.

Frames are told apart by their attributes, so that no library is imported just to ask.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from coord.data import cell_types
from coord.data.readers.request import Request
from coord.errors import InputError, listed, quoted


def table(frame: Any, request: Request) -> pa.Table:
    """Return a frame, a Ray Dataset, a sparse matrix or a list of dicts as an Arrow table."""
    if isinstance(frame, pa.Table):
        return frame
    if is_ray_dataset(frame):
        tables = list(blocks(frame)) or [pa.table({})]
        return pa.concat_tables(tables, promote_options="permissive")
    if hasattr(frame, "tocsr"):
        return _from_sparse(frame, request)
    if isinstance(frame, list) and frame and all(isinstance(row, Mapping) for row in frame):
        return _from_dicts(frame, request)
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _from_pandas(frame, request)
    if hasattr(frame, "collect_schema"):
        return _from_polars(frame)
    if hasattr(frame, "to_table"):  # A dataset or a scanner of Arrow's.
        return frame.to_table()
    if isinstance(frame, pa.RecordBatch):  # pyarrow 23 crashes on streaming a view.
        return pa.Table.from_arrays(frame.columns, schema=frame.schema)
    has_columns = hasattr(frame, "columns") or hasattr(frame, "schema")
    if has_columns and hasattr(frame, "__arrow_c_stream__"):
        return pa.table(frame)
    raise InputError(f"got a {type(frame).__name__}. Pass a path or a DataFrame.")


def is_ray_dataset(frame: Any) -> bool:
    return type(frame).__module__.startswith("ray.data")


def blocks(dataset: Any) -> Iterator[pa.Table]:
    """Return the blocks of a Ray Dataset that have rows, in order."""
    dataset.context.execution_options.preserve_order = True  # The split goes by the rows' order.
    return filter(len, dataset.iter_batches(batch_size=None, batch_format="pyarrow"))


def _from_sparse(matrix: Any, request: Request) -> pa.Table:
    """Return the columns for a model of a LIBSVM file that was narrow enough to be dense."""
    features = [int(name) for name in request.kinds or () if name.isdecimal()]
    features = [feature for feature in features if feature < matrix.shape[1]]
    dense = matrix.tocsr()[:, features].toarray()
    return pa.table(list(dense.T), names=list(map(str, features)))


def _from_dicts(rows: list[Mapping[str, Any]], request: Request) -> pa.Table:
    import pandas

    # Cells that are held to train's keep their own types, and pandas must not guess a common one.
    dtype = object if request.is_strict and request.kinds else None
    return _from_pandas(pandas.DataFrame(rows, dtype=dtype), request)


def _from_pandas(frame: Any, request: Request) -> pa.Table:
    frame = _with_named_index(frame, request)
    arrays = [_from_series(series, str(name), request) for name, series in frame.items()]
    return pa.table(arrays, names=[str(name) for name in frame.columns])


def _with_named_index(frame: Any, request: Request) -> Any:
    """Return the frame with a column for each level of its index that the study or model names."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    named = [level for level in levels if request.name_for(str(level))]
    unused = [str(level) for level in levels if level not in named]
    if unused and request.kinds is None:
        request.note(f"The index {listed(unused)} is not a feature. To use it, call reset_index().")
    return frame.reset_index(named) if named else frame


def _from_series(series: Any, name: str, request: Request) -> pa.Array:
    """Return a column of pandas'. Mixed types, intervals and periods become the text of its CSV."""
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _mixed_as_text(series, name, request)
    cell_type = getattr(array.type, "value_type", array.type)
    if request.is_strict and _has_mixed_dates(series, cell_type):
        return _mixed_as_text(series, name, request)
    if getattr(cell_type, "extension_name", "").startswith("pandas."):
        return _as_text(series)
    return array


def _has_mixed_dates(series: Any, cell_type: pa.DataType) -> bool:
    """Tell whether a column of dates mixes zones or types.

    Arrow would give them all the first one's zone, and read a number among them as ticks.
    """
    if series.dtype != object or not cell_types.is_date(cell_type):
        return False
    types_and_zones = {(type(cell), str(getattr(cell, "tzinfo", None))) for cell in series.dropna()}
    return len(types_and_zones) > 1


def _mixed_as_text(series: Any, name: str, request: Request) -> pa.Array:
    """Return cells of several types as text. A float gets the decimal mark that train had."""

    def spelt(cell: Any) -> Any:
        return request.spelt(name, cell) if isinstance(cell, float) else cell

    if request.decimal_of(name):
        series = series.map(spelt, na_action="ignore")
    return _as_text(series)


def _as_text(series: Any) -> pa.Array:
    return pa.array(series.astype(object).astype("string"), from_pandas=True)


def _from_polars(frame: Any) -> pa.Table:
    import polars

    frame = frame.lazy().collect()
    for name, data_type in frame.schema.items():
        if data_type == polars.Object:
            raise InputError(f"column {quoted(name)} holds Python objects. Cast it, or drop it.")
        if str(data_type).endswith("Int128"):  # Arrow has no such type.
            frame = frame.with_columns(frame[name].cast(polars.String))
    return frame.to_arrow()
