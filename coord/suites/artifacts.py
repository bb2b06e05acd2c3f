"""A run's folder: choose it, write to it, and copy it to where the suite exports."""

import os
import time
from pathlib import Path
from typing import Any

import fsspec

from coord.base import documents, sheets
from coord.errors import CoordError, InputError, redacted
from coord.storage import write_atomically
from coord.suites import results
from coord.suites.results import Outcome, Run
from coord.suites.suitefile import Export, Suite


def new_folder(suite: Suite, out: str | os.PathLike[str] | None) -> Path:
    """Create the run's folder: `out`, or else one that is named by the suite and the time."""
    if out and "://" in os.fspath(out):
        raise InputError("--out: it is a local folder. Give the URL to --export.")
    folder = Path(out).expanduser().absolute() if out else _dated_folder(suite)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"--out: {folder} is not an empty folder. Name a new one.")
    save_json(folder / results.FILE, Run(name=suite.name, folder=str(folder)).model_dump())
    return folder


def _dated_folder(suite: Suite) -> Path:
    root = suite.folder / Path(suite.out or "benches").expanduser()
    name = f"{suite.name}-{time.strftime('%Y%m%d-%H%M%S')}"
    if (root / name).exists():  # Another run began in the same second.
        name += f"-{time.time_ns() % 10**6}"
    return root / name


def save_results(folder: Path, run: Run, latest: Outcome) -> None:
    """Write the latest experiment's result, and the run's so far."""
    save_json(folder / latest.name / "result.json", latest.model_dump())
    save_json(folder / results.FILE, run.model_dump())
    rows = run.rows()
    _save(folder / "results.csv", sheets.csv_file(list(rows[0]), rows))


def save_json(path: Path, content: Any) -> None:
    _save(path, documents.encoded(content))


def _save(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise CoordError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None


def export_target(suite: Suite, url: str | None, folder: Path) -> Export | None:
    """Return where the run's `folder` is copied to: that URL, or else the suite's own."""
    relative_to = Path.cwd() if url else suite.folder
    if not url and suite.export:
        url = suite.export.to
    if not url:
        return None
    clean = suite.export is not None and suite.export.clean
    if "://" not in url:
        path = relative_to / Path(url).expanduser()
        if clean:
            _check_apart(folder.resolve(), path.resolve())
        url = str(path)
    protocol, _ = fsspec.core.split_protocol(url)
    try:
        fsspec.get_filesystem_class(protocol)
    except (ImportError, ValueError) as error:
        raise InputError(f"export.to: {error}. Name a folder or an fsspec URL.") from None
    return Export(to=url, clean=clean)


def _check_apart(folder: Path, target: Path) -> None:
    if target.is_relative_to(folder) or folder == target / folder.name:
        raise InputError("export.clean would delete the export itself. Export it elsewhere.")


def export(folder: Path, target: Export, experiments: list[str]) -> str | None:
    """Copy the run's own files and those experiments' folders. Return the problem, if any."""
    try:
        files, root = fsspec.url_to_fs(target.to)
        paths: list[Path] = []
        for name in experiments:
            paths += (folder / name).rglob("*")
        paths += folder.glob("*")
        for path in filter(Path.is_file, paths):
            copy = f"{root.rstrip('/')}/{folder.name}/{path.relative_to(folder)}"
            parent, _, _ = copy.rpartition("/")
            files.makedirs(parent, exist_ok=True)
            files.pipe_file(copy, path.read_bytes())
    except Exception as error:  # Each protocol has its own errors.
        return redacted(
            f"The artifacts did not reach {target.to} ({type(error).__name__}: {error} )."
        )
    return None
