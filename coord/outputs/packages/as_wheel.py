"""A wheel that needs only NumPy and the model's boosters."""

import base64
import hashlib
import re
import zipfile
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from coord.errors import InputError
from coord.model import Model
from coord.outputs.packages import library
from coord.outputs.packages.checking import Predict
from coord.outputs.packages.samples import Columns

_WHEEL = b"Wheel-Version: 1.0\nGenerator: coord\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_FILE_NAME = re.compile(r"([A-Za-z]\w*)-(\d+(?:\.\d+)*)-py3-none-any\.whl", re.ASCII)


def write(model: Model, folder: Path, name: str, version: str, out: Path) -> Path:
    """A file name in `out` gives the package's name and version."""
    name = library.module_name(name)
    if out.suffix == ".whl":
        if not (named := _FILE_NAME.fullmatch(out.name)):
            raise InputError(
                f"--out: pip would refuse a wheel named {out.name}. Name a folder, or a file like "
                f"{name}-{version}-py3-none-any.whl."
            )
        name, version = named.groups()
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Python: >=3.11\n"
    about += "".join(f"Requires-Dist: {one}\n" for one in library.requirements(model))
    info = f"{name}-{version}.dist-info"
    files = {f"{name}/{file}": content for file, content in library.files(model).items()}
    files |= {f"{info}/METADATA": about.encode(), f"{info}/WHEEL": _WHEEL}
    record = "".join(f"{file},{_hash(content)},{len(content)}\n" for file, content in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for file, content in files.items():
            wheel.writestr(file, content, zipfile.ZIP_DEFLATED, 1)
    return path


def _hash(content: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip(
        "="
    )


def opened(path: Path) -> AbstractContextManager[Predict]:
    return library.opened(path, path.name.partition("-")[0])


def predict(path: Path, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Run a wheel once, without installing it."""
    with opened(path) as run:
        return run(columns)
