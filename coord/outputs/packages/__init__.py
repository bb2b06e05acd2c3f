"""A model in a form that runs without coord. Each is checked against `predict` as it is written."""

import shutil
import tempfile
from importlib import import_module
from pathlib import Path

from coord.errors import InputError, listed, quoted
from coord.model import Model
from coord.outputs.packages import checking, samples
from coord.storage import Matrix

# Each module has `write` and `opened`. It is imported on use, since ONNX is optional.
_MODULES = {"onnx": "as_onnx", "mlflow": "as_mlflow", "python": "as_wheel"}


def write(
    model: Model,
    rows: Matrix,
    format: str,
    out: Path,
    name: str,
    version: str = "1",
    interval: float | None = None,
) -> tuple[Path, int]:
    """Write a package, and return its path and how many rows it was checked on.

    `rows` are encoded, and like train's. With `interval`, a graph has the ends of those intervals.
    """
    if format not in _MODULES:
        raise InputError(f"format: {quoted(format)} is unknown. Use {listed(list(_MODULES))}.")
    model.card.encoding.check_packageable()
    options = {}
    if interval is not None:
        if format != "onnx":
            raise InputError(f"--interval: a {format} package takes any as it predicts. Remove it.")
        options["interval"] = interval
    writer = import_module(f"{__name__}.{_MODULES[format]}")
    columns = samples.decoded(model.card.encoding, rows)
    with tempfile.TemporaryDirectory() as scratch:
        draft = writer.write(model, Path(scratch), name, version, out, **options)
        with writer.opened(draft) as predict:
            checking.check(model, predict, columns, format)
        path = _destination(draft, out.expanduser())
        _move(draft, path)
    return path, samples.count_rows(columns)


def _destination(draft: Path, out: Path) -> Path:
    """Return where the package goes. A file goes into `out` unless that is named like it."""
    if draft.is_file():
        names_a_folder = out.is_dir() or out.suffix != draft.suffix
        return out / draft.name if names_a_folder else out
    is_empty_folder = out.is_dir() and not any(out.iterdir())
    if out.exists() and not is_empty_folder:
        raise InputError(f"--out: {out} is not an empty folder. Name a new one.")
    return out


def _move(draft: Path, out: Path) -> None:
    """Move it so that `out` is never half written, even from another disk."""
    partial = out.absolute().with_name(f".{out.absolute().name}.partial")
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, partial)
        partial.replace(out)
    except OSError as error:
        if partial.is_dir():
            shutil.rmtree(partial)
        elif partial.exists():
            partial.unlink()
        raise InputError(f"--out: cannot write {out}: {error.strerror}. Choose another.") from None
