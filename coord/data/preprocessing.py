"""A user's preprocessor: fitted on train, packed without a pickle, and shipped with the model."""

import hashlib
import inspect
import io
import json
import os
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coord.base import codebase, environment, stored_modules, usercode
from coord.data import columns, tables
from coord.data.columns import Column
from coord.errors import InputError
from coord.schema import require_format

FORMAT = 2  # It has the modules that its own imports. One that needs none is written as 1.
ABOUT, STATE, SOURCE, IMPORTED = "about.json", "state.skops", "source.py", "imported/"


@dataclass(frozen=True)
class Preprocessor:
    fitted: Any
    files: dict[str, bytes] = field(default_factory=dict)  # Its code, for imports as it runs.

    def apply(self, inputs: list[Column], table: pa.Table) -> pa.Table:
        with usercode.running(Path.cwd()), stored_modules.imported_from(self.files, Path.cwd()):
            transform = getattr(self.fitted, "transform", self.fitted)
            return _table(transform(_frame(inputs, table)), len(table))


def fit(
    reference: str, folder: Path, inputs: list[Column], train: pa.Table, labels: np.ndarray
) -> tuple[bytes, pa.Table]:
    """Its package, and what it makes of train."""
    import skops.io
    from sklearn.base import clone

    with usercode.running(folder):
        made = usercode.current(reference, [str(folder)])
        if hasattr(made, "fit") and not inspect.isclass(made):
            made = clone(made, safe=False)
        elif inspect.isclass(made) or _takes_nothing(made):
            made = made()
        frame = _frame(inputs, train)
        if hasattr(made, "fit_transform"):  # A target encoder then keeps a row's label from it.
            output = made.fit_transform(frame, labels)
        elif hasattr(made, "fit"):
            made.fit(frame.copy(), labels)
            output = made.transform(frame)
        else:
            output = made(frame)
        state = skops.io.dumps(made)
    package = _packed(reference.partition(":")[0], folder, state)
    with suppress(OSError):  # Then predicting asks for --allow-code.
        _mark(package).parent.mkdir(parents=True, exist_ok=True)
        _mark(package).touch()
    return package, _table(output, len(train))


def _packed(name: str, folder: Path, state: bytes) -> bytes:
    """Pack the fitted state with the user's modules, so that a later edit changes no prediction."""
    code = codebase.Codebase([folder])
    code.add_module(name)
    root = Path(os.path.abspath(folder))
    own = {module: path for module, path in code.modules.items() if path.is_relative_to(root)}
    has_imports = bool(own.keys() - {name})
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(ABOUT, json.dumps({"format": 2 if has_imports else 1, "module": name}))
        archive.writestr(STATE, state)
        for module, path in own.items():
            file = stored_modules.file_name(module, is_package=path.name == "__init__.py")
            archive.writestr(IMPORTED + file if has_imports else SOURCE, path.read_bytes())
    return buffer.getvalue()


def digest(package: bytes, train: str) -> str:
    """Return the name of a package in the store: the hash of its code and of train's hash."""
    return hashlib.sha256(train.encode() + source_of(package)).hexdigest()


def source_of(package: bytes) -> bytes:
    """Return all the code in a package."""
    with zipfile.ZipFile(io.BytesIO(package)) as archive:
        return b"\0".join(_files(archive).values())


def _files(archive: zipfile.ZipFile) -> dict[str, bytes]:
    names = archive.namelist()
    if SOURCE in names:
        module = json.loads(archive.read(ABOUT))["module"]
        return {stored_modules.file_name(module, is_package=False): archive.read(SOURCE)}
    imported = (name for name in names if name.startswith(IMPORTED))
    return {name.removeprefix(IMPORTED): archive.read(name) for name in imported}


def load(package: bytes, allow_code: bool, folder: Path) -> Preprocessor:
    if not allow_code and not _mark(package).exists():
        raise InputError(
            "This model has a preprocessor that was fitted elsewhere, and using it runs its "
            "author's code. If you trust it, pass --allow-code, or allow_code=True."
        )
    import skops.io

    with usercode.running(folder), zipfile.ZipFile(io.BytesIO(package)) as archive:
        about, state = json.loads(archive.read(ABOUT)), archive.read(STATE)
        require_format(about["format"], FORMAT, "A preprocessor")
        files = _files(archive)
        with stored_modules.imported_from(files, folder):
            fitted = skops.io.loads(state, skops.io.get_untrusted_types(data=state))
    return Preprocessor(fitted, files)


def _mark(package: bytes) -> Path:
    """It exists if this very package was fitted here."""
    return environment.home() / "trusted" / hashlib.sha256(package).hexdigest()


def _takes_nothing(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return all(parameter.default is not parameter.empty for parameter in parameters)


def _frame(inputs: list[Column], table: pa.Table) -> Any:
    """The same types whatever the file: floats, timestamps and text."""
    import pandas

    def typed(column: Column) -> Any:
        if column.cells == "text":
            text = columns.cleaned(table[column.name]).cast(pa.string()).fill_null("")
            if column.categories is not None:  # It gets a category as train spells it.
                codes = pa.array(column.encode(table[column.name]), from_pandas=True)
                text = pc.coalesce(pa.array(column.categories).take(codes.cast(pa.int64())), text)
            return pandas.Series(text.to_pylist(), dtype=object).replace("", np.nan)
        numbers = column.encode(table[column.name])
        if column.cells == "date":
            return pandas.to_datetime(np.round(numbers * 86_400e3), unit="ms")
        return numbers

    return pandas.DataFrame({column.name: typed(column) for column in inputs})


def _table(output: Any, rows: int) -> pa.Table:
    import pandas

    output = output.toarray() if hasattr(output, "toarray") else output
    if getattr(output, "ndim", 2) != 2 or len(getattr(output, "shape", ())) != 2:
        raise InputError(f"it gave a {type(output).__name__}. Return a DataFrame or a matrix.")
    if output.shape[0] != rows:
        raise InputError(f"it made {output.shape[0]:,} rows of {rows:,}. Keep every row.")
    frame = pandas.DataFrame(output).infer_objects() if isinstance(output, np.ndarray) else output
    return tables.from_frame(frame)
