"""Python source that reads a study's stored rows with pandas, for a script that has no coord."""

from dataclasses import dataclass

from coord.schema import DataPlan
from coord.storage import matrices, parts

_READ_PARTS = '''import fsspec
import json
import math
import numpy


def read(name):
    """The start of each part. coord found the bins on a sample, so its trees differ a little."""
    with fsspec.open({root!r} + "/parts.json") as file:
        parts = json.load(file)["sets"][name]
    each = []
    for part in parts:
        with fsspec.open({root!r} + "/" + part["name"]) as file:
            each.append(numpy.load(file)[: math.ceil({share!r} * part["rows"])].copy())
    rows = {{role: numpy.concatenate([one[role] for one in each]) for role in each[0].dtype.names}}
    table = pandas.DataFrame(rows["x"]).add_prefix("f").assign(label=rows["y"])
    for role in list(rows)[2:]:
        cells = pandas.DataFrame(rows[role])
        table = table.join(cells.add_prefix(role) if rows[role].ndim > 1 else cells[0].rename(role))
    return table


'''
_SPARSE_MATRIX = """import numpy
import scipy.sparse


def matrix(rows):
    ends = numpy.cumsum([0, *map(len, rows["indices"])])
    values, columns = (numpy.concatenate(list(rows[name])) for name in ("values", "indices"))
    return scipy.sparse.csr_matrix((values, columns, ends), (len(rows), {features}))


"""
_DENSE_MATRIX = "rows[features].to_numpy()"


@dataclass(frozen=True)
class Reading:
    definitions: str  # The imports and functions that the expressions need, beside pandas.
    train: str  # An expression for train's DataFrame.
    valid: str  # Likewise for the first validation set.
    matrix: str  # An expression for the features of the DataFrame `rows`, given a list `features`.


def reading(store: str, data: DataPlan, rows: int, is_refit: bool) -> Reading:
    """Return how to read the data of a model that was trained on so many of train's rows.

    `store` is the store's folder or URL.
    """
    root = store.rstrip("/")
    if data.parts and (rows > data.parts.sampled or is_refit):
        folder = f"{root}/{parts.root(data.parts.folder)}"
        definitions = _READ_PARTS.format(root=folder, share=rows / data.rows)
        return Reading(definitions, 'read("train")', 'read("valid")', _DENSE_MATRIX)
    train = _read_parquet(root, data.train)
    valid = _read_parquet(root, data.valid[0][1])
    if data.stored_values:
        return Reading(_SPARSE_MATRIX.format(features=data.features), train, valid, "matrix(rows)")
    return Reading("", train, valid, _DENSE_MATRIX)


def _read_parquet(root: str, digest: str) -> str:
    url = f"{root}/{matrices.key(digest)}"
    return f"pandas.read_parquet({url!r})"
