"""An MLflow model of the `python_function` flavour. Writing it needs no MLflow."""

import json
import platform
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import yaml

from coord.data import cell_types
from coord.data.meanings import Meaning
from coord.model import Card, Model
from coord.outputs.packages import library
from coord.outputs.packages.checking import Predict
from coord.storage import hashes

CODE = "code"
_LABEL_TYPES = {"b": "boolean", "i": "long", "f": "double"}  # By NumPy's kind.
_INTERVAL = {"name": "interval", "type": "double", "default": 0.0, "shape": None}  # 0 for none.


def write(model: Model, folder: Path, name: str, version: str, out: Path) -> Path:
    package = library.files(model)
    digest = hashes.whole(b"".join(package.values()))
    # MLflow imports it by name, and one process may load several versions of a model.
    module = f"{library.module_name(name)}_{digest[:8]}"
    requirements = ["mlflow", "pandas", *library.requirements(model, package)]

    files = {f"{CODE}/{module}/{file}": content for file, content in package.items()}
    for file, document in _documents(model, module, digest[:32], requirements).items():
        files[file] = yaml.safe_dump(document).encode()
    files["requirements.txt"] = "".join(f"{line}\n" for line in requirements).encode()

    root = folder / "model"
    for file, content in files.items():
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).write_bytes(content)
    return root


def opened(path: Path) -> AbstractContextManager[Predict]:
    [module] = (path / CODE).iterdir()
    return library.opened(path / CODE, module.name)


def _documents(model: Model, module: str, uuid: str, requirements: list[str]) -> dict[str, Any]:
    python = platform.python_version()
    flavour = {
        "loader_module": module,
        "code": CODE,
        "python_version": python,
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
    }
    signature = {"inputs": _schema(_input_types(model)), "outputs": _schema(_output_types(model))}
    if model.intervals:
        signature["params"] = json.dumps([_INTERVAL])
    return {
        "MLmodel": {
            "flavors": {"python_function": flavour},
            "model_uuid": uuid,
            "signature": signature,
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": module,
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": requirements}],
        },
    }


def _input_types(model: Model) -> dict[str, str]:
    """Choose each column's type, so that MLflow hands over its cells unchanged or refuses them.

    With any other type it would change some: `long` cuts 2.5 to 2, `boolean` reads "false" as
    true, and neither takes a gap. No CSV is read if a column is `datetime` or `any`.
    """
    encoding = model.card.encoding
    types = {column.name: "string" for column in encoding.features}
    for column in encoding.features:
        if column.cells == "number" and _has_plain_numbers(model.card, column.name):
            types[column.name] = "double"
    return types | dict.fromkeys(encoding.margin, "double")


def _has_plain_numbers(card: Card, name: str) -> bool:
    """Say whether pandas can read that column as train spells it."""
    encoding = card.encoding
    meaning = encoding.meanings.get(name, Meaning())
    if meaning.unit or meaning.decimal or card.written.decimal == ",":
        return False
    marks = [*encoding.missing, *encoding.missing_in.get(name, ())]
    return all(map(cell_types.is_number, marks))


def _output_types(model: Model) -> dict[str, str]:
    if model.classes is None:
        return {"prediction": "double"}
    types = {"prediction": _LABEL_TYPES.get(model.classes.dtype.kind, "string")}
    for name in model.card.encoding.label.categories or ():
        types[f"proba_{name}"] = "double"
    return types


def _schema(types: dict[str, str]) -> str:
    return json.dumps([{"type": kind, "name": name} for name, kind in types.items()])
