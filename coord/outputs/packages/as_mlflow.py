"""An MLflow model of the `python_function` flavour. Writing it needs no MLflow."""

import hashlib
import json
import platform
from contextlib import AbstractContextManager
from pathlib import Path

import yaml

from coord.data import columns
from coord.data.meanings import Meaning
from coord.model import Card, Model
from coord.outputs.packages import library
from coord.outputs.packages.checking import Predict


def write(model: Model, folder: Path, name: str, version: str, out: Path) -> Path:
    files = library.files(model)
    # MLflow imports it by name, and one process may load several versions of a model.
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()
    name, python = f"{library.module_name(name)}_{digest[:8]}", platform.python_version()
    needs = ["mlflow", "pandas", *library.requirements(model)]
    flavour = {"loader_module": name, "code": "code", "python_version": python}
    flavour |= {"env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}}  # type: ignore[dict-item]
    documents = {
        "MLmodel": {
            "flavors": {"python_function": flavour},
            "model_uuid": digest[:32],
            "signature": {"inputs": _schema(_inputs(model)), "outputs": _schema(_outputs(model))},
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": name,
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": needs}],
        },
    }
    (code := folder / "model/code" / name).mkdir(parents=True)
    for file, content in files.items():
        (code / file).parent.mkdir(parents=True, exist_ok=True)
        (code / file).write_bytes(content)
    for file, document in documents.items():
        (folder / "model" / file).write_text(yaml.safe_dump(document))
    (folder / "model/requirements.txt").write_text("".join(f"{one}\n" for one in needs))
    return folder / "model"


def _inputs(model: Model) -> dict[str, str]:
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
    """Whether pandas can read that column as train spells it."""
    encoding = card.encoding
    meaning = encoding.meanings.get(name, Meaning())
    if meaning.unit or meaning.decimal or card.written.decimal == ",":
        return False
    marks = [*encoding.missing, *encoding.missing_in.get(name, ())]
    return all(map(columns.is_number, marks))


def _outputs(model: Model) -> dict[str, str]:
    if model.classes is None:
        return {"prediction": "double"}
    kinds = {"b": "boolean", "i": "long", "f": "double"}
    shares = {f"proba_{name}": "double" for name in model.card.encoding.label.categories or ()}
    return {"prediction": kinds.get(model.classes.dtype.kind, "string"), **shares}


def _schema(types: dict[str, str]) -> str:
    return json.dumps([{"type": kind, "name": name} for name, kind in types.items()])


def opened(path: Path) -> AbstractContextManager[Predict]:
    return library.opened(path / "code", next((path / "code").iterdir()).name)
