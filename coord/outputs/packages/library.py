"""A model as a Python package: its members, and the few of coord's modules that run them."""

import gzip
import importlib
import json
import pkgutil
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from coord import boosters, portable
from coord.model import Model
from coord.outputs.packages.checking import Predict
from coord.outputs.packages.samples import Columns
from coord.storage.matrices import LARGEST

FORMAT = 2
_FEATURES = "arithmetic", "expansion", "linear", "lookups", "network"
_FRONT = '''"""A model that coord trained. It predicts a dict, a list of those or a table."""

from .runtime import Model, load, predict, predict_proba
from .serving import _load_pyfunc
'''
# All that the generated features take from the rest of coord.
_BASICS = f"""LARGEST = {LARGEST!r}
Matrix = object


def require_format(found, known, what):
    if found > known:
        raise ValueError(f"{{what}} has format {{found}}")
"""


def module_name(name: str) -> str:
    """With an ending, so that a study named `json` shadows nothing."""
    word = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:60]
    return f"{word}_model" if word[:1].isalpha() else f"model_{word}".rstrip("_")


def requirements(model: Model) -> list[str]:
    """A booster may misread what a later version of it wrote."""
    used, versions = sorted({one.booster for one in model.components}), boosters.versions()
    needs = ["numpy>=1.24", *(f"{name}>={versions[name]}" for name in used)]
    zones = [column.zone for column in model.card.encoding.features if column.zone]
    if not all(zone.startswith(("+", "-")) for zone in zones):
        needs.append("tzdata")  # Windows and slim images have no zones of their own.
    return needs


def files(model: Model) -> dict[str, bytes]:
    found = {"__init__.py": _FRONT.encode(), "basics.py": _BASICS.encode()}
    for module in pkgutil.iter_modules(portable.__path__):
        found[f"{module.name}.py"] = _source("coord.portable", module.name)
    found |= {f"{name}.py": _source("coord.features", name) for name in _FEATURES}
    members = []
    for place, one in enumerate(model.components, 1):
        file, features = f"member-{place}.gz", one.expansion and f"member-{place}.npz"
        found[f"for_{one.booster}.py"] = _source(f"coord.boosters.{one.booster}", "portable")
        found[file] = gzip.compress(one.fitted.save(), 1, mtime=0)
        found |= {features: one.expansion.save()} if one.expansion and features else {}
        about = {"booster": one.booster, "weight": one.weight, "file": file, "features": features}
        members.append(about | asdict(boosters.anatomy(one.booster).head(one.fitted)))
    card, classes = model.card, model.classes
    link = {"binary": "sigmoid", "multiclass": "softmax"}.get(card.task, "identity")
    whole: dict[str, Any] = {
        "format": FORMAT,
        "task": card.task,
        "threshold": card.threshold,
        "members": members,
        "decimal": card.written.decimal,
    }
    whole |= {"classes": None if classes is None else classes.tolist()}
    whole |= {"blend": card.blend and card.blend.model_dump() | {"link": link}}
    return found | {
        "model.json": json.dumps(whole | {"encoding": card.encoding.model_dump()}).encode()
    }


def _source(package: str, name: str) -> bytes:
    text = (resources.files(package) / f"{name}.py").read_text()
    text = re.sub(
        r"(?m)^from coord\.(?:portable|features)\.?(\w*) import", r"from .\1 import", text
    )
    return re.sub(r"(?m)^from coord\.\S+ import", "from .basics import", text).encode()


@contextmanager
def imported(place: Path, name: str) -> Iterator[Any]:
    """From a wheel or a folder. A package of that name that was imported before is put back."""

    def taken_out() -> dict[str, Any]:
        return {key: sys.modules.pop(key) for key in list(sys.modules) if key.split(".")[0] == name}

    before, writes = taken_out(), sys.dont_write_bytecode
    sys.path.insert(0, str(place))
    sys.dont_write_bytecode = True
    try:
        yield importlib.import_module(name)
    finally:
        sys.path.remove(str(place))
        sys.dont_write_bytecode = writes
        taken_out()
        sys.modules.update(before)


@contextmanager
def opened(place: Path, name: str) -> Iterator[Predict]:
    with imported(place, name) as package:

        def predict(columns: Columns) -> tuple[np.ndarray, np.ndarray]:
            found = package.predict(columns)
            if package.load().classes is None:
                return found, found
            return found, package.predict_proba(columns)

        yield predict
