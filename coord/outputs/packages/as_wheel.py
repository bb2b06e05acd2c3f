"""A wheel that needs only NumPy, llvmlite and the library of any member that has no plain trees."""

import base64
import hashlib
import re
import zipfile
from contextlib import AbstractContextManager
from pathlib import Path

from coord.errors import InputError
from coord.model import Model
from coord.outputs.packages import library
from coord.outputs.packages.checking import Answer, Predict
from coord.outputs.packages.samples import Columns

_WHEEL = b"Wheel-Version: 1.0\nGenerator: coord\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
_FILE_NAME = re.compile(r"([A-Za-z]\w*)-(\d+(?:\.\d+)*)-py3-none-any\.whl", re.ASCII)


def write(model: Model, folder: Path, name: str, version: str, out: Path) -> Path:
    """Write the wheel into `folder`. A wheel's file name in `out` gives its name and version."""
    name = library.module_name(name)
    if out.suffix == ".whl":
        chosen = _FILE_NAME.fullmatch(out.name)
        if not chosen:
            raise InputError(
                f"--out: pip would refuse a wheel named {out.name}. Name a folder, or a file like "
                f"{name}-{version}-py3-none-any.whl."
            )
        name, version = chosen.groups()
    dist_info = f"{name}-{version}.dist-info"
    package = library.files(model)
    files = {f"{name}/{file}": content for file, content in package.items()}
    files[f"{dist_info}/METADATA"] = _metadata(name, version, library.requirements(model, package))
    files[f"{dist_info}/WHEEL"] = _WHEEL
    files[f"{dist_info}/RECORD"] = _record(files, f"{dist_info}/RECORD")
    path = folder / f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        for file, content in files.items():
            wheel.writestr(file, content)
    return path


def opened(path: Path) -> AbstractContextManager[Predict]:
    """Import a wheel without installing it."""
    return library.opened(path, path.name.partition("-")[0])


def predict(path: Path, columns: Columns) -> Answer:
    """Run a wheel once, without installing it."""
    with opened(path) as run:
        return run(columns)


def _metadata(name: str, version: str, requirements: list[str]) -> bytes:
    text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Python: >=3.11\n"
    for requirement in requirements:
        text += f"Requires-Dist: {requirement}\n"
    return text.encode()


def _record(files: dict[str, bytes], record_name: str) -> bytes:
    """Return the list of the wheel's files, with their hashes and sizes."""
    text = ""
    for file, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        text += f"{file},sha256={digest},{len(content)}\n"
    return f"{text}{record_name},,\n".encode()
