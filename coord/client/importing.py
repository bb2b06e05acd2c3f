"""Restore what `coord export` wrote. Nothing in it is run: the study arrives ended or paused."""

import logging
import os
import zipfile
from pathlib import Path

from coord.backend import Replay
from coord.base import documents
from coord.client import launch
from coord.client.study import Study
from coord.errors import InputError, located
from coord.local.link import Link
from coord.schema import events
from coord.sharing import archive, paste
from coord.state import StudyState

log = logging.getLogger(__name__)

_ZIP_START = b"PK"


def import_study(source: str | os.PathLike[str], replace: bool = False) -> Study:
    """Restore an exported study, and return it. Nothing in it is run.

    Args:
        source: An archive, the text of `coord export --spec`, or a file that holds that text.
        replace: Set aside a study here that has the same signature and other results.

    Example:
        >>> coord.import_study("churn.zip").model().predict("new.csv")
    """
    text = os.fspath(source)
    if paste.is_paste(text):
        with located("import"):
            return _import_text(text)
    path = Path(text).expanduser()
    with located(text):
        if zipfile.is_zipfile(path):
            return _import_archive(path, replace)
        return _import_text(_text_in(path))


def _import_text(text: str) -> Study:
    submitted = paste.load(text)
    signature = submitted.plan.signature()
    with Link() as link:
        now = link.connection.now()
        if not link.journal.restore(signature, [(now, submitted), (now, events.Paused())]):
            _say_it_is_here(signature)
    return Study(signature)


def _import_archive(path: Path, replace: bool) -> Study:
    with Link() as link:
        signature = archive.restore(link, path, lambda coming: _make_room(link, coming, replace))
        Study(signature, link).write_folder()
    return Study(signature)


def _text_in(path: Path) -> str:
    if not path.is_file():
        raise InputError("there is no such file. Check the path.")
    with path.open("rb") as file:
        is_cut_zip = file.read(len(_ZIP_START)) == _ZIP_START
    text = "" if is_cut_zip else documents.text(path)
    if not paste.is_paste(text):
        raise InputError("it is damaged, or no export. Name a file that `coord export` wrote.")
    return text


def _make_room(link: Link, coming: StudyState, replace: bool) -> bool:
    """Set aside any study that has the coming one's signature, or return False to keep that.

    A study that is here gives way unasked only if the archive has all of its results, and more.
    """
    here = Replay(coming.signature).catch_up(link.journal)
    if not here.exists:
        return True
    if not replace:
        if _outcomes(here) >= _outcomes(coming):
            _say_it_is_here(here.signature)
            return False
        is_at_rest = here.ended or here.paused
        if not (is_at_rest and _outcomes(here) <= _outcomes(coming)):
            raise InputError(
                f"study {here.signature} is here already, with other results. Pass --replace to "
                "set those aside, or import under another COORD_HOME."
            )
    launch.set_aside(link, here.signature)
    return True


def _outcomes(state: StudyState) -> set[tuple[str, float | None]]:
    return {(name, job.finished) for name, job in state.jobs.items() if job.outcome}


def _say_it_is_here(signature: str) -> None:
    log.warning("Study %s is here already, and is left as it is.", signature)
