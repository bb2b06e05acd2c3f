"""A DataFrame of any library, as an Arrow table."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from coord.data.readers.request import Request
from coord.errors import InputError, listed, quoted


def table(frame: Any, request: Request) -> pa.Table:
    if isinstance(frame, pa.Table):
        return frame
    if is_ray_dataset(frame):
        return pa.concat_tables(list(blocks(frame)) or [pa.table({})], promote_options="permissive")
    if hasattr(frame, "tocsr"):  # For a model of a LIBSVM file that was narrow enough to be dense.
        wanted = [int(n) for n in request.kinds or () if n.isdecimal() and int(n) < frame.shape[1]]
        return pa.table(list(frame.tocsr()[:, wanted].toarray().T), list(map(str, wanted)))
    if isinstance(frame, list) and frame and all(isinstance(row, Mapping) for row in frame):
        import pandas

        frame = pandas.DataFrame(
            frame, dtype=object if request.is_strict and request.kinds else None
        )
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return _from_pandas(_with_index(frame, request), request)
    if hasattr(frame, "collect_schema"):
        return _from_polars(frame)
    if hasattr(frame, "to_table"):  # A dataset or a scanner of Arrow's.
        return frame.to_table()
    if isinstance(frame, pa.Table | pa.RecordBatch):  # pyarrow 23 crashes on streaming a view.
        return pa.Table.from_arrays(frame.columns, schema=frame.schema)
    is_table = hasattr(frame, "columns") or hasattr(frame, "schema")
    if not is_table or not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(f"got a {type(frame).__name__}. Pass a path or a DataFrame.")
    return pa.table(frame)


def is_ray_dataset(frame: Any) -> bool:
    return type(frame).__module__.startswith("ray.data")


def blocks(dataset: Any) -> Iterator[pa.Table]:
    dataset.context.execution_options.preserve_order = True  # The split goes by the rows' order.
    return filter(len, dataset.iter_batches(batch_size=None, batch_format="pyarrow"))


def _with_index(frame: Any, request: Request) -> Any:
    """A level of the index is a column if the study or the model names it."""
    levels = [one for one in frame.index.names if one is not None and one not in frame.columns]
    named = [level for level in levels if request.name_for(str(level))]
    if request.kinds is None and (others := [str(one) for one in levels if one not in named]):
        request.note(f"The index {listed(others)} is not a feature. To use it, call reset_index().")
    return frame.reset_index(named) if named else frame


def _from_pandas(frame: Any, request: Request) -> pa.Table:
    arrays = []
    for name, series in frame.items():
        series = series.sparse.to_dense() if hasattr(series, "sparse") else series
        try:
            array = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            array = None
        # Mixed types, intervals and periods are read as the frame's CSV would be.
        kind = None if array is None else getattr(array.type, "value_type", array.type)
        is_mixed = kind is None or (request.is_strict and _has_mixed_dates(series, kind))
        if is_mixed and request.decimal_of(str(name)):
            series = _with_floats_spelt(series, str(name), request)
        if is_mixed or getattr(kind, "extension_name", "").startswith("pandas."):
            array = pa.array(series.astype(object).astype("string"), from_pandas=True)
        arrays.append(array)
    return pa.table(arrays, names=[str(name) for name in frame.columns])


def _has_mixed_dates(series: Any, kind: pa.DataType) -> bool:
    """Arrow would give them all the first one's zone, and read a number among them as ticks."""
    if series.dtype != object or not (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        return False
    return len({(type(cell), str(getattr(cell, "tzinfo", None))) for cell in series.dropna()}) > 1


def _with_floats_spelt(series: Any, name: str, request: Request) -> Any:
    def spelt(cell: Any) -> Any:
        return request.spelt(name, cell) if isinstance(cell, float) else cell

    return series.map(spelt, na_action="ignore")


def _from_polars(frame: Any) -> pa.Table:
    import polars

    frame = frame.lazy().collect()
    for name, kind in frame.schema.items():
        if kind == polars.Object:
            raise InputError(f"column {quoted(name)} holds Python objects. Cast it, or drop it.")
        if str(kind).endswith("Int128"):  # Arrow has no such type.
            frame = frame.with_columns(frame[name].cast(polars.String))
    return frame.to_arrow()
