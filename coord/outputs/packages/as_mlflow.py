"""An MLflow model of the `python_function` flavour. Writing it needs no MLflow."""

import hashlib
import platform
from pathlib import Path

import numpy as np
import yaml

from coord.model import Model
from coord.outputs.packages import library


def write(model: Model, folder: Path, name: str, out: Path) -> Path:
    files = library.files(model)
    # MLflow imports it by name, and one process may load several versions of a model.
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()
    name, python = f"{library.module_name(name)}_{digest[:8]}", platform.python_version()
    needs = ["mlflow", "pandas", *library.requirements(model)]
    flavour = {"loader_module": name, "code": "code", "python_version": python}
    flavour |= {"env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}}  # type: ignore[dict-item]
    documents = {
        "MLmodel": {"flavors": {"python_function": flavour}, "model_uuid": digest[:32]},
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
        (code / file).write_bytes(content)
    for file, document in documents.items():
        (folder / "model" / file).write_text(yaml.safe_dump(document))
    (folder / "model/requirements.txt").write_text("".join(f"{one}\n" for one in needs))
    return folder / "model"


def predict(path: Path, columns: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return library.predict(path / "code", next((path / "code").iterdir()).name, columns)
