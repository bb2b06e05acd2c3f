"""Load a user's Python code, and on the client word its errors without a traceback."""

import importlib
import logging
import os
import runpy
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from coord.errors import CoordError, InputError

log = logging.getLogger(__name__)

_OURS = (str(Path(__file__).parents[1]), "<frozen")
_imported_at: dict[str, float] = {}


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
    """What `module:name` is now. A process outlives a study, so its module may have changed."""
    name, _, attributes = reference.partition(":")
    sys.path[:] = [*folders, *(entry for entry in sys.path if entry not in folders)]
    top = name.partition(".")[0]
    if (known := sys.modules.get(top)) and top in _imported_at:
        found = PathFinder.find_spec(top, list(folders))
        if found and found.origin != known.__file__:  # Another study's module has its name.
            for loaded in [one for one in sys.modules if one.partition(".")[0] == top]:
                del sys.modules[loaded]
                _imported_at.pop(loaded, None)
    if name not in sys.modules:
        importlib.invalidate_caches()
    module = importlib.import_module(name)
    file = getattr(module, "__file__", None)
    changed = os.path.getmtime(file) if file and os.path.exists(file) else 0
    if _imported_at.setdefault(name, changed) != changed:
        module = importlib.reload(module)
        _imported_at[name] = changed
    return reduce(getattr, attributes.split("."), module)
