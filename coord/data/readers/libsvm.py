"""Recognise and parse LIBSVM text, whose lines are like `1 qid:7 3:0.5 12:1`."""

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from coord.base import limits
from coord.data.readers import text
from coord.data.readers.files import File
from coord.data.readers.request import BATCH_CELLS, MEMORY_PER_CELL, Request
from coord.errors import InputError

# Its columns, beside the numbered ones.
LABEL = "label"
QID = "qid"
SAMPLE_LINES = 20

_LINE = re.compile(
    r"""
    [-+.\deE]+                       # The label.
    (\s+ (qid|\d+) : [-+.\w]+ )*     # The query and the features.
    \s* (\#.*)?                      # A comment.
    """,
    re.VERBOSE,
)


def is_libsvm(head: str) -> bool:
    """Tell whether a file that starts with this text is LIBSVM."""
    lines = [line.strip() for line in head.splitlines()[:SAMPLE_LINES]]
    rows = [line for line in lines if line and not line.startswith("#")]
    return any(":" in row for row in rows) and all(map(_LINE.fullmatch, rows))


def parse(piece: str) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return the lines' features as a CSR matrix, their labels, and their queries if any."""
    from sklearn.datasets import load_svmlight_file

    content = piece.replace("\r", "\n").encode()  # The parser knows only one line ending.
    x, y, queries = load_svmlight_file(io.BytesIO(content), zero_based=True, query_id=True)
    return x, y, queries


def dense_batches(file: File, codec: str, request: Request) -> Iterator[pa.Table]:
    """Yield the rows with a column for each feature that they use.

    Features keep their numbers as names, so it does not matter whether those start at 0.
    """
    request.own_label = LABEL
    request.is_sparse = True
    for piece in text.pieces(file, codec):
        x, y, queries = parse(piece)
        features = np.unique(x.indices).tolist()
        if request.kinds is not None:
            features = [feature for feature in features if str(feature) in request.kinds]
        if len(features) > limits.COLUMNS:
            raise InputError(f"{file.name} has over {limits.COLUMNS:,} columns. Keep fewer.")
        request.must_fit(len(features) * len(y) * MEMORY_PER_CELL, file.name)
        if len(queries):
            request.own_group = QID

        x = x[:, features]
        batch_rows = max(1, BATCH_CELLS // max(1, len(features)))
        for start in range(0, len(y), batch_rows):
            rows = slice(start, start + batch_rows)
            columns = {LABEL: y[rows]}
            if len(queries):
                columns[QID] = queries[rows]
            for feature, values in zip(features, x[rows].toarray().T, strict=True):
                columns[str(feature)] = values
            yield pa.table(columns)
