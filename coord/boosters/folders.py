"""Find a kind's declaration and its modules. Each is imported when it is first asked for."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from coord.boosters import openmp
from coord.boosters.dimensions import Spaces
from coord.boosters.kinds import Kind
from coord.boosters.protocol import Distributed, Script, Trainer
from coord.errors import InputError
from coord.schema import BOOSTERS, BoosterName


@cache
def kind(name: BoosterName) -> Kind:
    """Return what a kind declares. That needs no library."""
    return import_module(f"coord.boosters.{name}.kind").KIND


def spaces(name: BoosterName) -> Spaces:
    return kind(name).spaces


@cache
def part(name: BoosterName, module_name: str) -> Any:
    """Import a module of a kind's folder that may need the kind's library."""
    if not kind(name).predicts_without_library:
        require(name)
    with openmp.needed_by(name):
        return import_module(f"coord.boosters.{name}.{module_name}")


def module(name: BoosterName) -> Trainer:
    """Return the module that trains and loads a kind's models."""
    return part(name, "training")


def distributed(name: BoosterName) -> Distributed:
    """Return the module that connects the actors of one job."""
    if kind(name).actors is None:
        raise InputError(f"resources.actors: a {name} job has one actor. Use resources.cpus.")
    return part(name, "distributed")


def script(name: BoosterName) -> Script:
    """Return the module that writes a kind's part of reproduce.py."""
    if not kind(name).has_script:
        raise InputError(f"No plain script can train {name}. Use `coord run --from STUDY:TRIAL`.")
    return import_module(f"coord.boosters.{name}.script")


def is_installed(name: BoosterName) -> bool:
    library = kind(name).library
    return library is None or find_spec(library) is not None


def installed() -> list[BoosterName]:
    return [name for name in BOOSTERS if is_installed(name)]


def require(name: BoosterName) -> None:
    """Raise InputError unless the kind's library is installed."""
    if not is_installed(name):
        raise InputError(f"{name} is not installed. Run {installation(name)}.")


def installation(name: BoosterName) -> str:
    """Return the command that installs a kind's library."""
    extra = kind(name).extra
    if extra:
        return f"`pip install 'coord[{extra}]'`"
    return f"`pip install {_distribution(name)}`"


def import_library(name: BoosterName) -> str:
    """Import a kind's library, and return its version."""
    return str(import_module(kind(name).library or "numpy").__version__)


def libraries() -> list[str]:
    """Return the names on PyPI of all kinds' libraries, installed or not."""
    distributions = (_distribution(name) for name in BOOSTERS)
    return [distribution for distribution in distributions if distribution]


def versions() -> dict[str, str]:
    """Return the version of each installed library, by the name of its kind."""
    by_kind: dict[str, str | None] = {name: _version(name) for name in BOOSTERS}
    return {name: version for name, version in by_kind.items() if version}


def requirement(name: BoosterName) -> str | None:
    """Return what pip must install to read this machine's models of a kind, beside NumPy.

    A library may misread what a later version of it wrote.
    """
    if kind(name).predicts_without_library:
        return None
    distribution = _distribution(name)
    version = _version(name)
    if distribution and version:
        return f"{distribution}>={version}"
    return distribution


def _distribution(name: BoosterName) -> str | None:
    return kind(name).distribution or kind(name).library


def _version(name: BoosterName) -> str | None:
    """Read the version from beside the library. A build may have its own name, as xgboost-cpu."""
    library = kind(name).library
    spec = find_spec(library) if library else None
    if spec is None or spec.origin is None:
        return None
    stem = str(_distribution(name)).replace("-", "_")
    for path in Path(spec.origin).parents[1].glob(f"{stem}*.dist-info"):
        if not path.name.startswith(f"{stem}_ray"):
            return path.stem.rpartition("-")[2]
    return None
