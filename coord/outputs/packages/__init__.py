"""A model in a form that runs without coord. Each is checked against `predict` as it is written."""

import shutil
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args

from coord.errors import InputError, listed, quoted
from coord.model import Model
from coord.outputs.packages import checking, samples
from coord.storage import Matrix

Format = Literal["onnx", "mlflow", "python"]
_MODULES = {"onnx": "as_onnx", "mlflow": "as_mlflow", "python": "as_wheel"}


def write(
    model: Model, rows: Matrix, format: str, out: Path, name: str, version: str = "1"
) -> tuple[Path, int]:
    """Write a package, and return its path and how many rows it was checked on.

    `rows` are some of the study's own.
    """
    if format not in _MODULES:
        raise InputError(f"format: {quoted(format)} is unknown. Use {listed(get_args(Format))}.")
    if reference := model.card.encoding.preprocessor:
        raise InputError(
            f"A package cannot hold the preprocessor {reference}, which is code. Apply it to the "
            "table before the study, or serve the model with coord.load_model."
        )
    if model.card.encoding.sparse:
        raise InputError(
            "A package takes named columns. Serve a sparse model with coord.load_model."
        )
    kind = import_module(f"{__name__}.{_MODULES[format]}")
    columns = samples.decoded(model.card.encoding, rows)
    with tempfile.TemporaryDirectory() as scratch:
        draft = kind.write(model, Path(scratch), name, version, out)
        with kind.opened(draft) as predict:
            checking.check(model, predict, columns, format)
        return _moved(draft, out.expanduser()), len(next(iter(columns.values())))


def _moved(draft: Path, out: Path) -> Path:
    """A file goes into `out` if that is a folder or has no such suffix."""
    if draft.is_file() and (out.is_dir() or out.suffix != draft.suffix):
        out /= draft.name
    elif draft.is_dir() and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} is not an empty folder. Name a new one.")
    partial = out.absolute().with_name(f".{out.absolute().name}.partial")
    try:
        partial.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, partial)
        partial.replace(out)
    except OSError as error:
        if partial.exists():
            shutil.rmtree(partial) if partial.is_dir() else partial.unlink()
        raise InputError(f"--out: cannot write {out}: {error.strerror}. Choose another.") from None
    return out
