"""Open the study that a word or a file names. A study file may itself name an earlier study."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from coord.backend import Outage
from coord.client import finding, loading, naming, offline
from coord.client.naming import NoSuchStudy
from coord.client.study import Study
from coord.errors import InputError, located, quoted
from coord.local.link import Link
from coord.planning.resolve import Loader, Resolved, StudySource, planned
from coord.schema import Config, StudyFile, specfile
from coord.state import StudyState, views

log = logging.getLogger(__name__)

# What a study is looked up by: a word, a planned file, or a file whose table is not there.
_Sought = str | Resolved | StudyFile

# The files that `search.start` has led to so far, so that a circle of them is refused.
_being_opened: ContextVar[tuple[str, ...]] = ContextVar("being_opened", default=())


def resolve(source: StudySource, overrides: Iterable[str] = ()) -> Resolved:
    """Read a study file, or a dict with its keys, and plan it."""
    return resolve_file(specfile.load(source, overrides))


def resolve_file(study: StudyFile, load: Loader = loading.load) -> Resolved:
    """Look up any study that `search.start` names, and then plan this one."""
    start = study.spec.search.start
    if isinstance(start, str) and start not in study.starts:
        with located(f"{study.where}: search.start"):
            study = _with_start(study, start)
    return planned(study, load)


def _with_start(study: StudyFile, word: str) -> StudyFile:
    """Return the study with the signature and the configurations of the one that it starts from."""
    name, trial = naming.split_trial(word)
    earlier = _earlier_state(study, name)
    if trial is None:
        start = earlier.signature
        configs = _best_first(earlier)
    else:
        start = f"{earlier.signature}:{trial}"
        configs = [naming.job_of(earlier, trial).job.config]
    search = study.spec.search.model_copy(update={"start": start})
    spec = study.spec.model_copy(update={"search": search})
    return replace(study, spec=spec, starts={start: configs})


def _earlier_state(study: StudyFile, name: str) -> StudyState:
    path = os.path.realpath(study.folder / name)
    if name == study.spec.name or path in _being_opened.get():
        raise InputError(f"{quoted(name)} is this study. Name an earlier one by its signature.")
    token = _being_opened.set((*_being_opened.get(), path))
    try:
        with opened(path if os.path.isfile(path) else name) as earlier:
            return earlier.snapshot()
    finally:
        _being_opened.reset(token)


def _best_first(state: StudyState) -> list[Config]:
    jobs = sorted((job for job in state.comparable_jobs() if job.result), key=state.rank)
    return [job.job.config for job in jobs if job.job.config]


def load_study(study: StudySource) -> Study:
    """Open a study that exists.

    Args:
        study: Its signature or a prefix of that, its name, file or folder, or a Celery task id.

    Raises:
        InputError: There is no such study.

    Example:
        >>> coord.load_study("study.json").best.value
    """
    with opened(study) as handle:
        return handle


@contextmanager
def opened(source: StudySource) -> Iterator[Study]:
    """Open a study as `load_study` does, and keep one link for all reads meanwhile."""
    if isinstance(source, str | os.PathLike) and _is_study_folder(os.fspath(source)):
        yield offline.FolderStudy(Path(source))
        return
    sought = _sought(source)
    with ExitStack() as stack:
        try:
            link = stack.enter_context(Link())
            study = Study(_signature(link, sought), link)
            stack.callback(setattr, study, "_link", None)  # The study may outlive this link.
        except (Outage, NoSuchStudy) as error:
            study = _from_its_folder(sought, error)
        yield study


def _is_study_folder(path: str) -> bool:
    return bool(path) and os.path.isfile(os.path.join(path, "summary.json"))


def _sought(source: StudySource) -> _Sought:
    if not isinstance(source, str | os.PathLike | Mapping):
        kind = type(source).__name__
        raise InputError(f"A {kind} names no study. Give a signature, a name, a file or a folder.")
    if not isinstance(source, Mapping) and not os.path.isfile(source):
        return os.fspath(source)
    file = specfile.load(source, ())
    if finding.lacks_its_table(file):
        return file
    try:
        return resolve_file(file)
    except InputError as refusal:
        return finding.despite(refusal, file)


def _signature(link: Link, sought: _Sought) -> str:
    if isinstance(sought, Resolved):
        return finding.of_file(link, sought)
    if isinstance(sought, StudyFile):
        return finding.without_table(link, sought)
    return naming.match(sought, link.journal.names())


def _from_its_folder(sought: _Sought, error: Outage | NoSuchStudy) -> Study:
    """Open the folder of a study that Redis cannot give, or else raise that `error`."""
    signature = None if isinstance(sought, StudyFile) else offline.find(sought)
    if not signature:
        raise error from None
    study = offline.open_folder(views.folder(signature))
    reason = str(error) if isinstance(error, Outage) else "Redis does not have this study."
    log.warning("%s This is from its folder, %s.", reason, study.folder)
    return study


def summaries() -> list[views.Summary]:
    """Return every study's summary, in the order in which they were last submitted."""
    with Link() as link:
        return [Study(signature, link).overview() for signature in link.journal.names()]
