"""A user's preprocessor: fitted on train, packed without a pickle, and shipped with the model."""

import hashlib
import inspect
import io
import json
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa

from coord.base import environment, usercode
from coord.data import columns, tables
from coord.data.columns import Column
from coord.errors import InputError
from coord.schema import require_format

FORMAT = 1
ABOUT, STATE, SOURCE = "about.json", "state.skops", "source.py"


@dataclass(frozen=True)
class Preprocessor:
    fitted: Any

    def apply(self, inputs: list[Column], table: pa.Table) -> pa.Table:
        with usercode.running(Path.cwd()):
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
    name, buffer = reference.partition(":")[0], io.BytesIO()
    file = Path(sys.modules[name].__file__ or "/")
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(ABOUT, json.dumps({"format": FORMAT, "module": name}))
        archive.writestr(STATE, state)
        if file.is_relative_to(folder) and "site-packages" not in file.parts:
            archive.writestr(SOURCE, file.read_bytes())
    with suppress(OSError):  # Then predicting asks for --allow-code.
        _mark(buffer.getvalue()).parent.mkdir(parents=True, exist_ok=True)
        _mark(buffer.getvalue()).touch()
    return buffer.getvalue(), _table(output, len(train))


def source_of(package: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(package)) as archive:
        return archive.read(SOURCE) if SOURCE in archive.namelist() else b""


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
        with _as_module(about["module"], source_of(package)):
            return Preprocessor(skops.io.loads(state, skops.io.get_untrusted_types(data=state)))


def _mark(package: bytes) -> Path:
    """It exists if this very package was fitted here."""
    return environment.home() / "trusted" / hashlib.sha256(package).hexdigest()


@contextmanager
def _as_module(name: str, source: bytes) -> Iterator[None]:
    """The shipped source stands in for the module only while the state is read."""
    if not source:
        yield
        return
    before, sys.modules[name] = sys.modules.get(name), ModuleType(name)
    try:
        exec(compile(source, f"{name}.py", "exec"), vars(sys.modules[name]))
        yield
    finally:
        del sys.modules[name]
        sys.modules.update({name: before} if before else {})


def _takes_nothing(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return all(parameter.default is not parameter.empty for parameter in parameters)


def _frame(inputs: list[Column], table: pa.Table) -> Any:
    """The same types whatever the file: floats, timestamps and text."""
    import pandas

    def typed(column: Column) -> Any:
        if column.cells == "text":
            text = columns.cleaned(table[column.name]).cast(pa.string()).fill_null("")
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
