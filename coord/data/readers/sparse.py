"""Read a LIBSVM file or a matrix of SciPy's, and keep it sparse."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coord.data.readers import files, formats, libsvm, named_sets, text
from coord.data.readers.request import Request
from coord.errors import InputError
from coord.portable.limits import LARGEST
from coord.schema.spec import Format
from coord.schema.specfile import SparseFrame

# A file with fewer columns, or with values in a larger share of its cells, is better off dense.
FEWEST_COLUMNS = 1000
MOST_FILLED = 0.1
HEAD_BYTES = 1 << 16
ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Rows:
    x: Any  # CSR. A feature's number is its column.
    y: Any = None
    weight: Any = None
    queries: np.ndarray | None = None
    is_matrix: bool = False  # Then its width is known. A file's is only its highest number.


def is_wide(source: str, folder: Path, written: Format) -> bool:
    """Tell whether the source is LIBSVM, and so wide and empty that it should stay sparse."""
    path = folder / Path(source).expanduser()
    if named_sets.is_named(source) or (path.exists() and not path.is_file()):
        return False
    try:
        if "://" in source and not _is_libsvm_url(source):
            return False
        with files.found(source, folder) as found:
            if not _is_libsvm_file(found[0]):
                return False
            x = next(_file_batches(found[0], Request(given=written, streams=True))).x
    except Exception:  # Reading it will say what is wrong.
        return False
    used_columns = len(np.unique(x.indices))
    return bool(used_columns > FEWEST_COLUMNS and x.nnz < MOST_FILLED * used_columns * x.shape[0])


def takes(source: Any) -> bool:
    """Tell whether the source is one for `batches`, and no table with a header."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, SparseFrame | np.ndarray) or hasattr(source, "tocsr")
    name = os.fspath(source)
    if "://" in name:
        with files.reaching(name):
            return _is_libsvm_url(name)
    path = Path(name)
    if path.exists() and not (path.is_file() or path.is_dir()):
        return True  # A pipe reads only once, so it cannot be looked at first.
    with files.found(name, Path()) as found, formats.explained(name):
        return _is_libsvm_file(found[0])


def _is_libsvm_file(file: files.File) -> bool:
    with file.open() as stream:
        head = stream.read(HEAD_BYTES).decode("utf-8-sig", "replace")
    whole_lines = head.rpartition("\n")[0]
    whole_words = head.rpartition(" ")[0]
    return libsvm.is_libsvm(whole_lines or whole_words)


def _is_libsvm_url(url: str) -> bool:
    """Tell by its first bytes whether a remote file is LIBSVM, so that no other is fetched."""
    system, paths = files.remote_paths(url)
    with system.open(next(iter(paths))) as stream:
        head = stream.read(HEAD_BYTES)
    unpack = files.codec_of(head)
    if unpack:
        head = unpack(io.BytesIO(head)).read(HEAD_BYTES // 8)  # Well short of where it is cut.
    whole_words = head.decode("utf-8-sig", "replace").rpartition(" ")[0]
    return libsvm.is_libsvm(whole_words)


def batches(source: Any, folder: Path, request: Request) -> Iterator[Rows]:
    """Yield the rows of LIBSVM files or of a matrix, and add them to the request's digest."""
    if not isinstance(source, str | os.PathLike):
        frame = source if isinstance(source, SparseFrame) else SparseFrame(source)
        for rows in _matrix_batches(frame):
            if not request.streams:
                _add_to_digest(rows, request.digest)
            yield rows
        return
    with files.found(os.fspath(source), folder) as found:
        for file in found:
            yield from _file_batches(file, request)
            if not request.streams:
                request.digest.update(file.digest())


def _file_batches(file: files.File, request: Request) -> Iterator[Rows]:
    with formats.explained(file.name):
        codec = text.encoding(file, request)
        for index, piece in enumerate(text.pieces(file, codec)):
            if index == 0 and not libsvm.is_libsvm(piece):
                raise InputError(f"{file.name} is not LIBSVM, as train is. Save it so.")
            x, y, queries = libsvm.parse(piece)
            yield Rows(_canonical(x), y, queries=queries if len(queries) else None)


def _matrix_batches(frame: SparseFrame) -> Iterator[Rows]:
    from scipy import sparse

    is_matrix = sparse.issparse(frame.x) or isinstance(frame.x, np.ndarray)
    if not is_matrix or frame.x.ndim != 2:
        raise InputError(
            f"got a {type(frame.x).__name__}, and train is sparse. Pass a LIBSVM file or a matrix."
        )
    x = sparse.csr_matrix(frame.x)
    row_count = x.shape[0]
    y = _one_per_row(frame.y, row_count)
    weight = _one_per_row(frame.weight, row_count)
    groups = _one_per_row(frame.groups, row_count)
    for start in range(0, max(1, row_count), ROWS_AT_ONCE):  # An empty matrix is one batch too.
        rows = slice(start, start + ROWS_AT_ONCE)
        yield Rows(
            x=_canonical(x[rows]),
            y=None if y is None else y[rows],
            weight=None if weight is None else weight[rows],
            queries=None if groups is None else groups[rows],
            is_matrix=True,
        )


def _one_per_row(values: Any, row_count: int) -> np.ndarray | None:
    if values is None:
        return None
    array = np.asarray(values)
    if array.shape != (row_count,):
        raise InputError(f"the matrix has {row_count:,} rows. Give each one label, and one weight.")
    return array


def _add_to_digest(rows: Rows, digest: Any) -> None:
    """Hash a matrix's rows. These very bytes are in the fingerprints of stored studies."""
    for array in rows.x.indptr, rows.x.indices, rows.x.data:
        digest.update(array.astype(np.float64).tobytes())
    labels = True if rows.y is None else rows.y.tolist()
    weights = True if rows.weight is None else rows.weight.tolist()
    digest.update(repr([labels, weights]).encode())
    if rows.queries is not None:
        digest.update(rows.queries.astype(np.int64).tobytes())


def of_array(x: np.ndarray) -> Any:
    """Return a dense array as a CSR matrix like those of `batches`."""
    from scipy import sparse

    return _canonical(sparse.csr_matrix(x))


def _canonical(x: Any) -> Any:
    """Return the matrix as floats that fit 32 bits, with no entry that is 0 or repeated.

    XGBoost takes an absent value for missing, and one that is written as 0 for a number.
    """
    x = x.astype(np.float64)
    x.sum_duplicates()
    x.eliminate_zeros()
    np.clip(x.data, -LARGEST, LARGEST, out=x.data)
    return x


def selected(x: Any, columns: np.ndarray) -> Any:
    """Return those columns of a CSR matrix. They must be given in rising order.

    SciPy's own indexing takes memory by the matrix's width.
    """
    from scipy import sparse

    new_indices = np.searchsorted(columns, x.indices).astype(np.int32)
    nearest_column = columns[np.minimum(new_indices, len(columns) - 1)]
    is_kept = nearest_column == x.indices
    kept_before = np.concatenate([[0], np.cumsum(is_kept)])
    entries = x.data[is_kept], new_indices[is_kept], kept_before[x.indptr]
    return sparse.csr_matrix(entries, shape=(x.shape[0], len(columns)))
