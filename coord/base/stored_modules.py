"""Import modules from sources that were stored, in place of any files with their names."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType


def file_name(module: str, is_package: bool) -> str:
    """Return the relative path that a module's source has."""
    return module.replace(".", "/") + ("/__init__.py" if is_package else ".py")


@contextmanager
def imported_from(files: Mapping[str, bytes], folder: Path) -> Iterator[None]:
    """Let these sources, each under its `file_name`, stand for the files in `folder` meanwhile."""
    importer = _Importer(files, folder)
    hidden = {}
    for name in importer.names:
        if name in sys.modules:
            hidden[name] = sys.modules.pop(name)
    sys.meta_path.insert(0, importer)
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
        for name in importer.names:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


class _Importer(MetaPathFinder, Loader):
    """Finds and runs modules among the stored sources."""

    def __init__(self, files: Mapping[str, bytes], folder: Path) -> None:
        self._files = files
        self._folder = folder
        self.names: set[str] = set()  # Those of the modules, and of the packages that hold them.
        for file in files:
            parts = file.removesuffix(".py").removesuffix("/__init__").split("/")
            for count in range(1, len(parts) + 1):
                self.names.add(".".join(parts[:count]))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.names:
            return None
        is_package = file_name(name, is_package=False) not in self._files
        file = file_name(name, is_package)
        if file not in self._files and PathFinder.find_spec(name, path):
            return None  # A package whose own source was not stored.
        spec = ModuleSpec(name, self, origin=str(self._folder / file), loader_state=file)
        spec.has_location = True
        if is_package:
            spec.submodule_search_locations = [str((self._folder / file).parent)]
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        file = module.__spec__.loader_state
        exec(compile(self._files.get(file, b""), file, "exec"), vars(module))
