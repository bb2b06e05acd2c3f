"""A user's preprocessor: fitted on train, packed without a pickle, and shipped with the model."""

import hashlib
import inspect
import io
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.base import codebase, environment, stored_modules, usercode
from coord.data import cell_types, tables
from coord.data.columns import Column
from coord.errors import InputError
from coord.schema import require_format
from coord.upgrade import preprocessor as upgrade

# A package is a zip of these.
FORMAT = 2
ABOUT = "about.json"
STATE = "state.skops"
IMPORTED = "imported/"  # The folder of its module, and of the user's modules that this imports.

_MILLISECONDS_PER_DAY = 86_400e3


@dataclass(frozen=True)
class Preprocessor:
    fitted: Any
    files: dict[str, bytes] = field(default_factory=dict)  # Its code, for imports as it runs.

    def apply(self, inputs: list[Column], table: pa.Table) -> pa.Table:
        """Return the features that it makes of those columns of a table."""
        with _running_stored(self.files, Path.cwd()):
            transform = getattr(self.fitted, "transform", self.fitted)
            return _as_table(transform(_as_frame(inputs, table)), len(table))


def fit(
    reference: str, folder: Path, inputs: list[Column], train: pa.Table, labels: np.ndarray
) -> tuple[bytes, pa.Table]:
    """Fit the preprocessor `module:name`. Return its package, and what it makes of train."""
    import skops.io

    with usercode.running(folder):
        transformer = _new_transformer(usercode.current(reference, [str(folder)]))
        frame = _as_frame(inputs, train)
        # With fit_transform, a target encoder keeps a row's own label from it.
        if hasattr(transformer, "fit_transform"):
            output = transformer.fit_transform(frame, labels)
        elif hasattr(transformer, "fit"):
            transformer.fit(frame.copy(), labels)
            output = transformer.transform(frame)
        else:
            output = transformer(frame)
        state = skops.io.dumps(transformer)
    module, _, _ = reference.partition(":")
    package = _packed(module, folder, state)
    mark = _trust_mark(package)
    with suppress(OSError):  # Then predicting asks for --allow-code.
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    return package, _as_table(output, len(train))


def load(package: bytes, allow_code: bool, folder: Path) -> Preprocessor:
    """Unpack a preprocessor, if it was fitted here or its code is allowed to run."""
    if not allow_code and not _trust_mark(package).exists():
        raise InputError(
            "This model has a preprocessor that was fitted elsewhere, and using it runs its "
            "author's code. If you trust it, pass --allow-code, or allow_code=True."
        )
    import skops.io

    with usercode.running(folder), _opened(package) as archive:
        state = archive.read(STATE)
        files = _files(archive)
    with _running_stored(files, folder):
        fitted = skops.io.loads(state, skops.io.get_untrusted_types(data=state))
    return Preprocessor(fitted, files)


def digest(package: bytes, train: str) -> str:
    """Return the name of a package in the store: the hash of its code and of train's hash."""
    return hashlib.sha256(train.encode() + _source_of(package)).hexdigest()


def _source_of(package: bytes) -> bytes:
    """Return all the code in a package."""
    with _opened(package) as archive:
        return b"\0".join(_files(archive).values())


def _new_transformer(named: Any) -> Any:
    """Return an unfitted transformer, or a function of a frame, from whatever the study names."""
    from sklearn.base import clone

    if inspect.isclass(named):
        return named()
    if hasattr(named, "fit"):
        return clone(named, safe=False)
    parameters = inspect.signature(named).parameters.values()
    is_factory = all(parameter.default is not parameter.empty for parameter in parameters)
    return named() if is_factory else named


def _packed(module: str, folder: Path, state: bytes) -> bytes:
    """Pack the fitted state with the user's modules, so that a later edit changes no prediction."""
    code = codebase.Codebase([folder])
    code.add_module(module)
    root = Path(os.path.abspath(folder))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(ABOUT, json.dumps({"format": FORMAT, "module": module}))
        archive.writestr(STATE, state)
        for name, path in code.modules.items():
            if path.is_relative_to(root):
                file = stored_modules.file_name(name, is_package=path.name == "__init__.py")
                archive.writestr(IMPORTED + file, path.read_bytes())
    return buffer.getvalue()


def _opened(package: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(upgrade.upgraded(package)))
    require_format(json.loads(archive.read(ABOUT))["format"], FORMAT, "A preprocessor")
    return archive


def _files(archive: zipfile.ZipFile) -> dict[str, bytes]:
    names = [name for name in archive.namelist() if name.startswith(IMPORTED)]
    return {name.removeprefix(IMPORTED): archive.read(name) for name in names}


@contextmanager
def _running_stored(files: Mapping[str, bytes], folder: Path) -> Iterator[None]:
    """Let a stored preprocessor import what it could when it was fitted, and word its errors."""
    with (
        usercode.running(folder),
        upgrade.old_module_names(),
        stored_modules.imported_from(files, folder),
    ):
        yield


def _trust_mark(package: bytes) -> Path:
    """Return the path of a file that exists if this very package was fitted here."""
    return environment.home() / "trusted" / hashlib.sha256(package).hexdigest()


def _as_frame(inputs: list[Column], table: pa.Table) -> Any:
    """Return those columns in the same types whatever the file: floats, timestamps and text."""
    import pandas

    return pandas.DataFrame({column.name: _typed(column, table[column.name]) for column in inputs})


def _typed(column: Column, cells: pa.ChunkedArray) -> Any:
    import pandas

    if column.cells == "date":
        milliseconds = np.round(column.encode(cells) * _MILLISECONDS_PER_DAY)
        return pandas.to_datetime(milliseconds, unit="ms")
    if column.cells != "text":
        return column.encode(cells)
    text = cell_types.cleaned(cells).cast(pa.string()).fill_null("")
    if column.categories is not None:
        codes = pa.array(column.encode(cells), from_pandas=True).cast(pa.int64())
        as_in_train = pa.array(column.categories).take(codes)
        text = pc.coalesce(as_in_train, text)
    return pandas.Series(text.to_pylist(), dtype=object).replace("", np.nan)


def _as_table(output: Any, rows: int) -> pa.Table:
    """Return a preprocessor's output as a table, which must have that many rows."""
    import pandas

    if hasattr(output, "toarray"):
        output = output.toarray()
    if len(getattr(output, "shape", ())) != 2:
        raise InputError(f"it gave a {type(output).__name__}. Return a DataFrame or a matrix.")
    if output.shape[0] != rows:
        raise InputError(f"it made {output.shape[0]:,} rows of {rows:,}. Keep every row.")
    if isinstance(output, np.ndarray):
        output = pandas.DataFrame(output).infer_objects()
    return tables.from_frame(output)
