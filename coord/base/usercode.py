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

_OURS = (str(Path(__file__).parents[1]), "<frozen")
_sources: dict[str, tuple[Path, bytes]] = {}  # By module, its file as it was last seen.


@contextmanager
def running(folder: Path) -> Iterator[None]:
    """It may import what lies in `folder`. What it prints goes to stderr, clear of --json."""
    before = list(sys.path)
    sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):
            yield
    except CoordError:
        raise
    except (Exception, SystemExit) as error:
        log.debug("It raised:", exc_info=True)
        frames = [f for f in traceback.extract_tb(error.__traceback__) if _is_users(f, folder)]
        where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        raise InputError(f"{type(error).__name__}: {error}{where}. Fix the code.") from None
    finally:
        sys.path[:] = before


def _is_users(frame: traceback.FrameSummary, folder: Path) -> bool:
    name = frame.filename
    is_library = name.startswith(_OURS) or "site-packages" in name
    return not is_library and Path(name).absolute().is_relative_to(folder.absolute())


def names_in(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"there is no file {path}. Check the path.")
    with running(path.absolute().parent):
        return runpy.run_path(str(path.absolute()), run_name=path.stem)


def current(reference: str, folders: Sequence[str]) -> Any:
    """Return what `module:name` is now. A process outlives a study, and code may be edited."""
    name, _, attributes = reference.partition(":")
    sys.path[:] = [*folders, *(entry for entry in sys.path if entry not in folders)]
    code = codebase.Codebase(folders or [Path.cwd()])
    code.add_module(name)
    _forget_if_stale(code.modules)
    if name not in sys.modules:
        importlib.invalidate_caches()
    return reduce(getattr, attributes.split("."), importlib.import_module(name))


def _forget_if_stale(modules: dict[str, Path]) -> None:
    """Forget all of the user's modules if one has changed: each may hold names of the others."""
    stale = {name: path for name, path in modules.items() if _is_stale(name, path)}
    _sources.update({name: (path, path.read_bytes()) for name, path in modules.items()})
    if not stale:
        return
    for path in stale.values():  # Python's cache misses an edit of equal length within a second.
        with suppress(OSError):
            os.unlink(importlib.util.cache_from_source(str(path)))
    tops = {name.partition(".")[0] for name in stale}
    for name in [one for one in sys.modules if one in _sources or one.partition(".")[0] in tops]:
        file = getattr(sys.modules[name], "__file__", None)
        if file and not codebase.is_library(Path(file)):
            del sys.modules[name]


def _is_stale(name: str, path: Path) -> bool:
    """Say whether a module was imported from another file, or before that file's last edit."""
    if name in _sources:
        return _sources[name] != (path, path.read_bytes())
    file = getattr(sys.modules.get(name), "__file__", None)
    if not file:
        return False
    is_edited = path.stat().st_mtime > psutil.Process().create_time()
    return is_edited or Path(os.path.abspath(file)) != path
