"""What every table passes through, so that the rest of coord meets few names and types.

Past it a column is a string, an integer, a float, a decimal, a boolean, a date, a timestamp, a
time or a duration. Any other is left as it is, and refused if the study uses it.
"""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from coord.base import limits
from coord.data import columns
from coord.data.readers.request import Request
from coord.errors import InputError, listed


def with_partition(table: pa.Table, partition: dict[str, str]) -> pa.Table:
    """With the columns that the names of its folders give, unless it has them."""
    for key, value in partition.items():
        if key not in table.column_names:
            table = table.append_column(key, pa.repeat(value, len(table)))
    return table


def crossed(table: pa.Table, name: str, request: Request) -> pa.Table:
    _check_names(table.column_names, name)
    declared = _pandas_categories(table.schema)
    names, arrays = _matched(table.column_names, name, request), []
    for field, array, column in zip(table.schema, table.columns, names, strict=True):
        arrays.append(_plain(field, array))
        is_declared = pa.types.is_dictionary(field.type) and not field.type.ordered
        if (is_declared or field.name in declared) and _are_numbers(arrays[-1]):
            request.codes.add(column)
    return pa.table(arrays, names=names)


def _check_names(names: list[str], name: str) -> None:
    if len(names) > limits.COLUMNS:
        raise InputError(f"{name} has over {limits.COLUMNS:,} columns, the limit. Keep fewer.")
    if repeated := [column for column, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{name} has more than one column named {listed(repeated)}. "
            "Make its first row a header, with a different name for each column."
        )


def _matched(names: list[str], name: str, request: Request) -> list[str]:
    """A column takes the name that it has in the study, if the two differ only in letter case."""
    meant = [request.name_for(column) or column for column in names]
    claims = Counter(meant)
    matched = [new if claims[new] == 1 else old for old, new in zip(names, meant, strict=True)]
    if changed := [new for old, new in zip(names, matched, strict=True) if old != new]:
        request.note(f"{name} has {listed(changed)} in another letter case.")
    return matched


def _plain(field: pa.Field, array: pa.ChunkedArray) -> pa.ChunkedArray:
    kind, marked = array.type, (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    extension = getattr(kind, "extension_name", marked)
    if extension.startswith("pandas.") or extension == "arrow.uuid":
        return _as_text(field, array)
    if extension == "arrow.bool8":
        return array.cast(pa.int8()).cast(pa.bool_())
    if isinstance(kind, pa.BaseExtensionType):
        array = array.cast(kind.storage_type)
    elif pa.types.is_dictionary(kind):
        each = [
            _plain(pa.field("", kind.value_type), pa.chunked_array([one.dictionary])).take(
                one.indices
            )
            for one in array.chunks or [pa.array([], kind)]
        ]
        return pa.chunked_array([chunk for one in each for chunk in one.chunks], each[0].type)
    elif pa.types.is_run_end_encoded(kind):
        array = pc.run_end_decode(array)
    elif kind in (pa.large_string(), pa.string_view()):
        return array.cast(pa.string())
    elif kind == pa.float16():
        return array.cast(pa.float32())
    else:
        return array
    return _plain(pa.field("", array.type), array)


def _as_text(field: pa.Field, array: pa.ChunkedArray) -> pa.ChunkedArray:
    """As pandas writes it to a CSV file."""
    import pandas

    # Arrow knows pandas' types once pandas has converted a column of one.
    pa.array(pandas.PeriodIndex([], freq="D").array)
    schema = pa.ipc.read_schema(pa.schema([field]).serialize())
    series = array.cast(schema[0].type).to_pandas()
    if getattr(schema[0].type, "extension_name", "") == "arrow.uuid":
        series = pandas.Series(array.to_pylist(), dtype=object)
    return pa.chunked_array([pa.array(series.astype(object).astype("string"), pa.string())])


def _pandas_categories(schema: pa.Schema) -> set[str]:
    """Parquet keeps a category of numbers as plain numbers, and pandas notes what it was."""
    described = (schema.pandas_metadata or {}).get("columns", [])
    return {
        one.get("field_name")
        for one in described
        if one.get("pandas_type") == "categorical" and not one["metadata"].get("ordered")
    }


def _are_numbers(array: pa.ChunkedArray) -> bool:
    if pa.types.is_string(array.type):
        values = columns.cleaned(pc.unique(array)).drop_null()
        return bool(pc.all(columns.matches(values, "number")).as_py())
    return bool(pa.types.is_integer(array.type) or pa.types.is_floating(array.type))
