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


def import_study(source: str | os.PathLike[str], replace: bool = False) -> Study:
    """Restore an exported study, and return it. Nothing in it is run.

    Args:
        source: An archive, the text of `coord export --spec`, or a file that holds that text.
        replace: Set aside a study here that has the same signature and other results.

    Example:
        >>> coord.import_study("churn.zip").model().predict("new.csv")
    """
    text = os.fspath(source)
    is_text = text.lstrip().startswith(paste.PREFIX)
    path = Path(text).expanduser()
    with located("import" if is_text else text):
        if is_text or not zipfile.is_zipfile(path):
            submitted = paste.load(text if is_text else _text(path))
            with Link() as link:
                now, signature = link.connection.now(), submitted.plan.signature()
                if not link.journal.restore(signature, [(now, submitted), (now, events.Paused())]):
                    log.warning("Study %s is here already, and is left as it is.", signature)
            return Study(signature)
        with Link() as link:
            signature, _ = archive.restore(link, path, lambda new: _admit(link, new, replace))
            Study(signature, link).write_folder()
    return Study(signature)


def _text(path: Path) -> str:
    if not path.is_file():
        raise InputError("there is no such file. Check the path.")
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip or not (text := documents.text(path)).lstrip().startswith(paste.PREFIX):
        raise InputError("it is damaged, or no export. Name a file that `coord export` wrote.")
    return text


def _admit(link: Link, coming: StudyState, replace: bool) -> bool:
    """A study that is here gives way by itself only if the archive has all of its results."""
    here = Replay(coming.signature).catch_up(link.journal)
    if not here.exists:
        return True

    def outcomes(state: StudyState) -> set[tuple[str, float | None]]:
        return {(name, job.finished) for name, job in state.jobs.items() if job.outcome}

    ours, theirs = outcomes(here), outcomes(coming)
    if not replace and ours >= theirs:
        log.warning("Study %s is here already, and is left as it is.", here.signature)
        return False
    if not replace and not (ours <= theirs and (here.ended or here.paused)):
        raise InputError(
            f"study {here.signature} is here already, with other results. Pass --replace to set "
            "those aside, or import under another COORD_HOME."
        )
    launch.set_aside(link, here.signature)
    return True
