"""Turn a table into a model that is ready to ship, on a laptop or a fleet."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from coord.client import Study, load_study, submit
    from coord.client.importing import import_study
    from coord.client.reporting import report
    from coord.errors import CoordError, InputError, StudyFailed
    from coord.estimators import Classifier, Regressor
    from coord.model import Model, load_model
    from coord.suites.results import compare
    from coord.suites.running import bench

__all__ = [
    "Classifier",
    "CoordError",
    "InputError",
    "Model",
    "Regressor",
    "Study",
    "StudyFailed",
    "bench",
    "compare",
    "import_study",
    "load_model",
    "load_study",
    "report",
    "submit",
]

# Loaded on first use, so that `coord --help` imports nothing heavy.
_HOMES = {
    "client": "Study load_study submit",
    "client.importing": "import_study",
    "client.reporting": "report",
    "errors": "CoordError InputError StudyFailed",
    "estimators": "Classifier Regressor",
    "model": "Model load_model",
    "suites.results": "compare",
    "suites.running": "bench",
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"coord.{module}"), name)
    raise AttributeError(f"module 'coord' has no attribute {name!r}")
