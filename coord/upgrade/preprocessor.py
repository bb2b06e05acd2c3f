"""Read a preprocessor that an earlier release stored.

Its package may have format 1, and its state or its source may name modules of coord's that have
moved since.
"""

import io
import json
import sys
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from coord.errors import InputError

# Only those that work on a table's cells, which is what a preprocessor does.
MOVED_MODULES = {
    "coord.columns": "coord.data.columns",
    "coord.encoding": "coord.data.encoding",
    "coord.tables": "coord.data.tables",
    "coord.reading": "coord.data.readers",
    "coord.reading.amounts": "coord.data.readers.amounts",
    "coord.reading.dates": "coord.data.readers.dates",
}
# Each of these has lost some of its names to another module.
SPLIT_MODULES = {"coord.data.columns": "coord.data.cell_types"}


def upgraded(package: bytes) -> bytes:
    """Return a package in format 2, where all source lies under "imported/".

    Format 1 had the source of one module at most, as "source.py".
    """
    with zipfile.ZipFile(io.BytesIO(package)) as old:
        about = json.loads(old.read("about.json"))
        if about["format"] != 1:
            return package
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as new:
            new.writestr("about.json", json.dumps(about | {"format": 2}))
            new.writestr("state.skops", old.read("state.skops"))
            if "source.py" in old.namelist():
                path = about["module"].replace(".", "/")
                new.writestr(f"imported/{path}.py", old.read("source.py"))
    return buffer.getvalue()


@contextmanager
def old_module_names() -> Iterator[None]:
    """Let what has moved be imported from its old place, and only meanwhile.

    Raises:
        InputError: The code within needs a module or a name that coord no longer has.
    """
    importer = _OldNames()
    sys.meta_path.insert(0, importer)
    for old, new in SPLIT_MODULES.items():
        vars(import_module(old))["__getattr__"] = partial(getattr, import_module(new))
    try:
        yield
    except (ImportError, AttributeError) as error:
        if not _is_about_coord(error):
            raise
        problem, _, _ = str(error).partition(" (")  # What follows is the path of coord's file.
        raise InputError(
            f"The stored preprocessor uses a part of coord that this release lacks: {problem}. "
            "Predict with the release that trained it, or take that out of its code and submit "
            "the study again."
        ) from None
    finally:
        sys.meta_path.remove(importer)
        for name in MOVED_MODULES:
            sys.modules.pop(name, None)
            vars(sys.modules["coord"]).pop(name.removeprefix("coord."), None)
        for name in SPLIT_MODULES:
            vars(sys.modules[name]).pop("__getattr__", None)


def _is_about_coord(error: ImportError | AttributeError) -> bool:
    if isinstance(error, ImportError):
        module = error.name or ""
    elif isinstance(error.obj, ModuleType):
        module = error.obj.__name__
    else:
        return False
    return module.partition(".")[0] == "coord"


class _OldNames(MetaPathFinder, Loader):
    """Answers the import of an old name with the very module that took its place."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED_MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED_MODULES[module.__name__])
