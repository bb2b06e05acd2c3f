"""A model as a Python package: its members, and a copy of `coord.portable` to run them."""

import importlib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib import resources
from pathlib import Path
from types import ModuleType

from coord import boosters, portable
from coord.model import Model, writing
from coord.outputs.packages.checking import Answer, Predict
from coord.outputs.packages.samples import Columns

FORMAT = 3
LONGEST_NAME = 60
_INIT = b'''"""A model that coord trained. It predicts a dict, a list of those or a table."""

from .portable.runtime import Model, load, predict, predict_proba
from .portable.serving import _load_pyfunc
'''


def module_name(name: str) -> str:
    """Return a module's name for a study. Its ending keeps a study named `json` from shadowing."""
    word = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:LONGEST_NAME]
    if word[:1].isalpha():
        return f"{word}_model"
    return f"model_{word}".rstrip("_")


def requirements(model: Model) -> list[str]:
    """Return what pip must install. A booster may misread what a later version of it wrote."""
    needed = ["numpy>=1.24"]
    for booster in sorted({member.booster for member in model.ensemble.members}):
        requirement = boosters.requirement(booster)
        if requirement:
            needed.append(requirement)
    zones = [column.zone for column in model.card.encoding.features if column.zone]
    has_only_offsets = all(zone.startswith(("+", "-")) for zone in zones)
    if not has_only_offsets:
        needed.append("tzdata")  # Windows and slim images have no zones of their own.
    return needed


def files(model: Model) -> dict[str, bytes]:
    """Return the package's files, by their paths within it."""
    package = {"__init__.py": _INIT} | _portable_sources()
    entries = []
    for number, member in enumerate(model.cut_ensemble.members, 1):
        adapter = resources.files(f"coord.boosters.{member.booster}") / "portable.py"
        package[f"for_{member.booster}.py"] = adapter.read_bytes()
        file = f"member-{number}.gz"
        package[file] = writing.pack(member.fitted.save())
        features_file = None
        if member.expansion:
            features_file = f"member-{number}.npz"
            package[features_file] = member.expansion.save()
        entry = {
            "booster": member.booster,
            "weight": member.weight,
            "file": file,
            "features_file": features_file,
            "head": asdict(boosters.head(member.booster, member.fitted)),
        }
        entries.append(entry)
    card = {
        "format": FORMAT,
        "task": model.card.task,
        "classes": None if model.classes is None else model.classes.tolist(),
        "encoding": model.card.encoding.model_dump(),
        "decimal": model.card.written.decimal,
        "members": entries,
        "link": model.card.link,
        "calibration": model.card.calibration.model_dump(),
        "threshold": model.threshold,
    }
    package["model.json"] = json.dumps(card).encode()
    return package


def _portable_sources() -> dict[str, bytes]:
    folder = Path(portable.__file__).parent
    paths = sorted(folder.rglob("*.py"))
    return {path.relative_to(folder.parent).as_posix(): path.read_bytes() for path in paths}


@contextmanager
def imported(place: Path, name: str) -> Iterator[ModuleType]:
    """Import a package from a wheel or a folder. One of that name is put back afterwards."""
    earlier_modules = _take_out_modules(name)
    wrote_no_bytecode = sys.dont_write_bytecode
    sys.path.insert(0, str(place))
    sys.dont_write_bytecode = True
    try:
        yield importlib.import_module(name)
    finally:
        sys.path.remove(str(place))
        sys.dont_write_bytecode = wrote_no_bytecode
        _take_out_modules(name)
        sys.modules.update(earlier_modules)


def _take_out_modules(package: str) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] == package]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def opened(place: Path, name: str) -> Iterator[Predict]:
    with imported(place, name) as package:

        def predict(columns: Columns) -> Answer:
            predictions = package.predict(columns)
            if package.load().classes is None:
                return Answer(predictions, predictions)
            return Answer(predictions, package.predict_proba(columns))

        yield predict
