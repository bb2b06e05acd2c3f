"""Read a LIBSVM file or a matrix of SciPy's, and keep it sparse."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coord.data.readers import files, formats, text
from coord.data.readers.request import Request
from coord.errors import InputError
from coord.portable.values import LARGEST
from coord.schema.spec import NAMED_SETS, Format
from coord.schema.specfile import SparseFrame

# A file with fewer columns, or with values in more of its cells, is better off dense.
FEWEST_COLUMNS, MOST_FILLED = 1000, 0.1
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
    """Whether it is LIBSVM, and its first rows are that sparse."""
    path = folder / Path(source).expanduser()
    if source.startswith(NAMED_SETS) or (path.exists() and not path.is_file()):
        return False
    with suppress(Exception):  # Reading it will say what is wrong.
        if "://" in source and not _starts_like_libsvm(source):
            return False
        with files.found(source, folder) as found:
            if _is_libsvm(found[0]):
                x = next(_of_file(found[0], Request(given=written, streams=True))).x
                used = len(np.unique(x.indices))
                return used > FEWEST_COLUMNS and x.nnz < MOST_FILLED * used * x.shape[0]
    return False


def takes(source: Any) -> bool:
    """Whether it is for `batches`, and no table with a header."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, SparseFrame | np.ndarray) or hasattr(source, "tocsr")
    if "://" in (name := os.fspath(source)):
        with files.reaching(name):
            return _starts_like_libsvm(name)
    if Path(name).exists() and not (Path(name).is_file() or Path(name).is_dir()):
        return True  # A pipe reads only once.
    with files.found(name, Path()) as found, formats.explained(name):
        return _is_libsvm(found[0])


def _is_libsvm(file: files.File) -> bool:
    with file.open() as stream:
        head = stream.read(HEAD_BYTES).decode("utf-8-sig", "replace")
    return formats.is_libsvm(head.rpartition("\n")[0] or head.rpartition(" ")[0])


def of_array(x: np.ndarray) -> Any:
    from scipy import sparse

    return _canonical(sparse.csr_matrix(x))


def _starts_like_libsvm(url: str) -> bool:
    """So that no other table is fetched for this."""
    system, paths = files.remote_paths(url)
    with system.open(next(iter(paths))) as file:
        codec = files.codec_of(head := file.read(HEAD_BYTES))
    head = codec(io.BytesIO(head)).read(HEAD_BYTES // 8) if codec else head
    return formats.is_libsvm(head.decode("utf-8-sig", "replace").rpartition(" ")[0])


def batches(source: Any, folder: Path, request: Request) -> Iterator[Rows]:
    if isinstance(source, str | os.PathLike):
        with files.found(os.fspath(source), folder) as found:
            for file in found:
                yield from _of_file(file, request)
                request.digest.update(b"" if request.streams else file.digest())
        return
    from scipy import sparse

    frame = source if isinstance(source, SparseFrame) else SparseFrame(source)
    if not (sparse.issparse(frame.x) or isinstance(frame.x, np.ndarray)) or frame.x.ndim != 2:
        raise InputError(
            f"got a {type(frame.x).__name__}, and train is sparse. Pass a LIBSVM file or a matrix."
        )
    x = sparse.csr_matrix(frame.x)
    others = [None if one is None else np.asarray(one) for one in (frame.y, frame.weight)]
    if any(one is not None and one.shape != x.shape[:1] for one in others):
        raise InputError(
            f"the matrix has {x.shape[0]:,} rows. Give each one label, and one weight."
        )
    for start in range(0, max(1, x.shape[0]), ROWS_AT_ONCE):
        some = slice(start, start + ROWS_AT_ONCE)
        y, weight = (None if one is None else one[some] for one in others)
        rows = Rows(_canonical(x[some]), y, weight, is_matrix=True)
        for array in () if request.streams else (rows.x.indptr, rows.x.indices, rows.x.data):
            request.digest.update(array.astype(np.float64).tobytes())
        if not request.streams:
            request.digest.update(
                repr([one is None or one.tolist() for one in (y, weight)]).encode()
            )
        yield rows


def _of_file(file: files.File, request: Request) -> Iterator[Rows]:
    from sklearn.datasets import load_svmlight_file as load

    with formats.explained(file.name):
        for place, piece in enumerate(text.pieces(file, text.encoding(file, request))):
            if not place and not formats.is_libsvm(piece):
                raise InputError(f"{file.name} is not LIBSVM, as train is. Save it so.")
            x, y, queries = load(formats.lines(piece), zero_based=True, query_id=True)
            yield Rows(_canonical(x), y, None, queries if len(queries) else None)


def _canonical(x: Any) -> Any:
    """XGBoost takes an absent value for missing, and one that is written as 0 for a number."""
    x = x.astype(np.float64)
    x.sum_duplicates()
    x.eliminate_zeros()
    np.clip(x.data, -LARGEST, LARGEST, out=x.data)
    return x


def selected(x: Any, columns: np.ndarray) -> Any:
    """Those columns, which rise. SciPy's own indexing takes memory by the matrix's width."""
    from scipy import sparse

    places = np.searchsorted(columns, x.indices).astype(np.int32)
    is_kept = columns[np.minimum(places, len(columns) - 1)] == x.indices
    ends = np.concatenate([[0], np.cumsum(is_kept)])[x.indptr]
    return sparse.csr_matrix((x.data[is_kept], places[is_kept], ends), (x.shape[0], len(columns)))
