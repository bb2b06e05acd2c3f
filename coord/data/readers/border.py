"""What every table passes through, so that the rest of coord meets few names and types.

Past it a column is a string, an integer, a float, a decimal, a boolean, a date, a timestamp, a
time or a duration. Any other is left as it is, and refused if the study uses it.
"""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from coord.data import cell_types
from coord.data.readers import layout
from coord.data.readers.request import Request
from coord.errors import InputError, listed


def with_partition(table: pa.Table, partition: dict[str, str]) -> pa.Table:
    """Return the table with the columns that the names of its folders give, unless it has them."""
    for column, value in partition.items():
        if column not in table.column_names:
            table = table.append_column(column, pa.repeat(value, len(table)))
    return table


def crossed(table: pa.Table, table_name: str, request: Request) -> pa.Table:
    """Return the table with plain types, and with its columns named as the study names them.

    Columns of numbers whose type says that they are categories are added to `request.codes`.
    """
    _check_names(table.column_names, table_name)
    pandas_categories = _pandas_categories(table.schema)
    names = _names_in_study(table.column_names, table_name, request)
    arrays = []
    for name, field, array in zip(names, table.schema, table.columns, strict=True):
        plain = _with_plain_type(array, field)
        is_unordered_dictionary = pa.types.is_dictionary(field.type) and not field.type.ordered
        is_category = is_unordered_dictionary or field.name in pandas_categories
        if is_category and _are_numbers(plain):
            request.codes.add(name)
        arrays.append(plain)
    return pa.table(arrays, names=names)


def _check_names(names: list[str], table_name: str) -> None:
    layout.check_width(len(names), table_name)
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"{table_name} has more than one column named {listed(repeated)}. "
            "Make its first row a header, with a different name for each column."
        )


def _names_in_study(names: list[str], table_name: str, request: Request) -> list[str]:
    """Return the names in the study's letter case, except where two columns would then clash."""
    wanted = {name: request.name_for(name) or name for name in names}
    claims = Counter(wanted.values())
    renamed = {old: new for old, new in wanted.items() if new != old and claims[new] == 1}
    if renamed:
        request.note(f"{table_name} has {listed(renamed.values())} in another letter case.")
    return [renamed.get(name, name) for name in names]


def _with_plain_type(array: pa.ChunkedArray, field: pa.Field | None = None) -> pa.ChunkedArray:
    """Return the cells without Arrow's encodings, extension types and rarer widths."""
    data_type = array.type
    if field is None:
        field = pa.field("", data_type)
    # An extension type that is not registered shows only in the field's metadata.
    unregistered = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    extension = getattr(data_type, "extension_name", unregistered)
    if extension.startswith("pandas.") or extension == "arrow.uuid":
        return _as_text(array, field)
    if extension == "arrow.bool8":
        return array.cast(pa.int8()).cast(pa.bool_())
    if isinstance(data_type, pa.BaseExtensionType):
        return _with_plain_type(array.cast(data_type.storage_type))
    if pa.types.is_dictionary(data_type):
        return _decoded(array)
    if pa.types.is_run_end_encoded(data_type):
        return _with_plain_type(pc.run_end_decode(array))
    if data_type in (pa.large_string(), pa.string_view()):
        return array.cast(pa.string())
    if data_type == pa.float16():
        return array.cast(pa.float32())
    return array


def _decoded(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the cells of a dictionary array. Each chunk has a dictionary of its own."""
    chunks = []
    for chunk in array.chunks or [pa.array([], array.type)]:
        values = _with_plain_type(pa.chunked_array([chunk.dictionary]))
        chunks += values.take(chunk.indices).chunks
    return pa.chunked_array(chunks, values.type)


def _as_text(array: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """Return periods, intervals or UUIDs as pandas writes them to a CSV file."""
    import pandas

    # Arrow knows pandas' types once pandas has converted a column of one.
    pa.array(pandas.PeriodIndex([], freq="D").array)
    # Reading the field again then gives it that type.
    data_type = pa.ipc.read_schema(pa.schema([field]).serialize())[0].type
    if getattr(data_type, "extension_name", "") == "arrow.uuid":
        series = pandas.Series(array.to_pylist(), dtype=object)
    else:
        series = array.cast(data_type).to_pandas()
    return pa.chunked_array([pa.array(series.astype(object).astype("string"), pa.string())])


def _pandas_categories(schema: pa.Schema) -> set[str]:
    """Return the columns that were unordered categories in pandas.

    Parquet keeps a category of numbers as plain numbers, and pandas notes what it was.
    """
    described = (schema.pandas_metadata or {}).get("columns", [])
    return {
        column.get("field_name")
        for column in described
        if column.get("pandas_type") == "categorical" and not column["metadata"].get("ordered")
    }


def _are_numbers(array: pa.ChunkedArray) -> bool:
    if pa.types.is_string(array.type):
        values = cell_types.cleaned(pc.unique(array)).drop_null()
        return bool(pc.all(cell_types.matches(values, "number")).as_py())
    return cell_types.is_numeric(array.type)
