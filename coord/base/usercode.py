"""Load a user's Python code, and on the client word its errors without a traceback."""

import importlib.util
import logging
import os
import runpy
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from functools import reduce
from pathlib import Path
from typing import Any

import psutil

from coord.base import codebase
from coord.errors import CoordError, InputError

log = logging.getLogger(__name__)

_OUR_FILES = (str(Path(__file__).parents[1]), "<frozen")
_last_seen: dict[str, tuple[Path, bytes]] = {}  # By module, its file and that file's content.


@contextmanager
def running(folder: Path) -> Iterator[None]:
    """Run a user's code in the block, and turn its errors into an InputError that names the line.

    It may import what lies in `folder`. What it prints goes to stderr, clear of --json.
    """
    original_path = list(sys.path)
    sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):
            yield
    except CoordError:
        raise
    except (Exception, SystemExit) as error:
        log.debug("It raised:", exc_info=True)
        where = _last_line_of_user(error, folder)
        raise InputError(f"{type(error).__name__}: {error}{where}. Fix the code.") from None
    finally:
        sys.path[:] = original_path


def _last_line_of_user(error: BaseException, folder: Path) -> str:
    """Return words like " (metric.py, line 3)" for the innermost frame in the folder, or ""."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        path = Path(frame.filename)
        is_library = frame.filename.startswith(_OUR_FILES) or "site-packages" in frame.filename
        if not is_library and path.absolute().is_relative_to(folder.absolute()):
            return f" ({path.name}, line {frame.lineno})"
    return ""


def names_in(path: Path) -> dict[str, Any]:
    """Run a Python file, and return what it defines."""
    if not path.is_file():
        raise InputError(f"there is no file {path}. Check the path.")
    with running(path.absolute().parent):
        return runpy.run_path(str(path.absolute()), run_name=path.stem)


def current(reference: str, folders: Sequence[str]) -> Any:
    """Return what `module:name` is now. A process outlives a study, and code may be edited."""
    name, _, attributes = reference.partition(":")
    other_entries = [entry for entry in sys.path if entry not in folders]
    sys.path[:] = [*folders, *other_entries]
    code = codebase.Codebase(folders or [Path.cwd()])
    code.add_module(name)
    _forget_if_stale(code.modules)
    if name not in sys.modules:
        importlib.invalidate_caches()
    return reduce(getattr, attributes.split("."), importlib.import_module(name))


def _forget_if_stale(modules: dict[str, Path]) -> None:
    """Forget all of the user's modules if one has changed: each may hold names of the others."""
    stale = {name: path for name, path in modules.items() if _is_stale(name, path)}
    for name, path in modules.items():
        _last_seen[name] = path, path.read_bytes()
    if not stale:
        return
    for path in stale.values():  # Python's cache misses an edit of equal length within a second.
        with suppress(OSError):
            os.unlink(importlib.util.cache_from_source(str(path)))
    stale_packages = {name.partition(".")[0] for name in stale}
    for name in list(sys.modules):
        if name not in _last_seen and name.partition(".")[0] not in stale_packages:
            continue
        file = getattr(sys.modules[name], "__file__", None)
        if file and not codebase.is_library(Path(file)):
            del sys.modules[name]


def _is_stale(name: str, path: Path) -> bool:
    """Tell whether a module was imported from another file, or before that file's last edit."""
    if name in _last_seen:
        return _last_seen[name] != (path, path.read_bytes())
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file:
        return False
    is_edited = path.stat().st_mtime > psutil.Process().create_time()
    return is_edited or Path(os.path.abspath(file)) != path
