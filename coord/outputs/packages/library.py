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
from typing import Any

from coord import boosters, portable
from coord.model import CARD, Model, writing
from coord.outputs.packages.checking import Answer, Predict
from coord.outputs.packages.samples import Columns
from coord.portable.ensemble import Member
from coord.schema import DEFAULT_BOOSTER, Config

FORMAT = 4
ENGINE = "llvmlite>=0.45"
LONGEST_NAME = 60
_INIT = b'''"""A model that coord trained. It predicts a dict, a list of those or a table."""

from .portable.runtime import Model, explain, load, predict, predict_interval, predict_proba
from .portable.serving import _load_pyfunc
'''


def module_name(name: str) -> str:
    """Return a module's name for a study. Its ending keeps a study named `json` from shadowing."""
    word = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:LONGEST_NAME]
    if word[:1].isalpha():
        return f"{word}_model"
    return f"model_{word}".rstrip("_")


def requirements(model: Model, package: dict[str, bytes]) -> list[str]:
    """Return what pip must install for a model's `files`."""
    card = json.loads(package[CARD])
    entries = card["members"] + (card["intervals"]["models"] if card["intervals"] else [])
    of_entries = {
        ENGINE if entry["is_trees"] else boosters.requirement(entry["booster"]) for entry in entries
    }
    needed = ["numpy>=1.24", *sorted(filter(None, of_entries))]
    zones = [column.zone for column in model.card.encoding.features if column.zone]
    has_only_offsets = all(zone.startswith(("+", "-")) for zone in zones)
    if not has_only_offsets:
        needed.append("tzdata")  # Windows and slim images have no zones of their own.
    return needed


def files(model: Model) -> dict[str, bytes]:
    """Return the package's files, by their paths within it."""
    package = {"__init__.py": _INIT} | _portable_sources()
    entries = [
        _add_member(package, f"member-{number}", member)
        for number, member in enumerate(model.cut_ensemble.members, 1)
    ]
    intervals = None
    if model.intervals:
        of_errors: Any = model.intervals.models
        models = [
            _add_member(package, f"errors-{number}", Member(DEFAULT_BOOSTER, 1, fitted))
            for number, fitted in enumerate(of_errors, 1)
        ]
        intervals = vars(model.intervals) | {"models": models}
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
        "intervals": intervals,
    }
    package[CARD] = json.dumps(card).encode()
    return package


def _add_member(package: dict[str, bytes], name: str, member: Member[boosters.Fitted]) -> Config:
    """Add a member's files to the package, and return its entry for the card."""
    trees = boosters.trees_for_engine(member)
    if not trees:
        adapter = resources.files(f"coord.boosters.{member.booster}") / "portable.py"
        package[f"for_{member.booster}.py"] = adapter.read_bytes()
    package[f"{name}.gz"] = writing.pack((trees or member.fitted).save())
    if member.expansion:
        package[f"{name}.npz"] = member.expansion.save()
    return {
        "booster": member.booster,
        "weight": member.weight,
        "file": f"{name}.gz",
        "is_trees": bool(trees),
        "features_file": f"{name}.npz" if member.expansion else None,
        "head": asdict(boosters.head(member.booster, member.fitted)),
    }


def _portable_sources() -> dict[str, bytes]:
    folder = Path(portable.__file__).parent
    paths = sorted([*folder.rglob("*.py"), *folder.rglob("*.ll")])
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
