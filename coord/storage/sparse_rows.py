"""Sparse features in a Parquet table: for each row, a list of columns and a list of values."""

from typing import Any

import numpy as np
import pyarrow as pa

WIDTH = b"coord_features"


def columns(x: Any) -> dict[str, pa.Array]:
    offsets = pa.array(x.indptr.astype(np.int64))
    each = {"indices": x.indices.astype(np.int32, copy=False), "values": x.data}
    return {name: pa.LargeListArray.from_arrays(offsets, pa.array(v)) for name, v in each.items()}


def features(table: pa.Table) -> Any:
    from scipy import sparse

    indices, values = (table[name].combine_chunks() for name in ("indices", "values"))
    arrays = (
        np.from_dlpack(one).copy() for one in (values.values, indices.values, indices.offsets)
    )
    x = sparse.csr_matrix(tuple(arrays), (len(table), int(table.schema.metadata[WIDTH])))
    x.check_format()  # A booster would crash on an index past the end.
    return x
