"""Open the study that a word or a file names. A study file may itself name an earlier study."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from coord.backend import Outage
from coord.base import environment
from coord.client import early_studies, finding
from coord.client.finding import NoSuchStudy
from coord.client.offline import FolderStudy, ModelOnlyStudy
from coord.client.pool import encoding
from coord.client.study import Study
from coord.errors import InputError, located, quoted
from coord.local.link import Link
from coord.planning.resolve import Loader, Resolved, StudySource, planned
from coord.schema import Config, StudyFile, specfile
from coord.schema.events import Submitted
from coord.state import history, views
from coord.storage import Store

log = logging.getLogger(__name__)

_opening: ContextVar[tuple[str, ...]] = ContextVar("opening", default=())


def resolve(source: StudySource, overrides: Iterable[str] = ()) -> Resolved:
    return resolve_file(specfile.load(source, overrides))


def resolve_file(study: StudyFile, load: Loader = encoding.load) -> Resolved:
    """Look up the study that `search.start` names, and then plan this one."""
    search = study.spec.search
    if isinstance(search.start, str) and search.start not in study.starts:
        with located(f"{study.where}: search.start"):
            start, configs = _earlier(study, search.start)
        spec = study.spec.model_copy(update={"search": search.model_copy(update={"start": start})})
        study = replace(study, spec=spec, starts={start: configs})
    return planned(study, load)


def _earlier(study: StudyFile, name: str) -> tuple[str, list[Config]]:
    """Its signature, and its configurations from the best down."""
    name, trial = finding.split_trial(name)
    path = os.path.realpath(study.folder / name)
    if name == study.spec.name or path in _opening.get():
        raise InputError(f"{quoted(name)} is this study. Name an earlier one by its signature.")
    token = _opening.set((*_opening.get(), path))
    try:
        with opened(path if os.path.isfile(path) else name) as found:
            state = found.snapshot()
    finally:
        _opening.reset(token)
    if trial is not None:
        return f"{state.signature}:{trial}", [finding.job_of(state, trial).job.config]
    jobs = sorted((job for job in state.comparable_jobs() if job.result), key=state.rank)
    return state.signature, [job.job.config for job in jobs if job.job.config]


def load_study(study: StudySource) -> Study:
    """Open a study that exists.

    Args:
        study: Its signature or a prefix of that, its name, file or folder, or a Celery task id.

    Raises:
        InputError: There is no such study.

    Example:
        >>> coord.load_study("study.json").best.value
    """
    with opened(study) as found:
        return found


@contextmanager
def opened(study: StudySource) -> Iterator[Study]:
    """Like `load_study`, with one link kept open."""
    wanted = os.fspath(study) if isinstance(study, str | os.PathLike) else ""
    if wanted and os.path.isfile(os.path.join(wanted, "summary.json")):
        yield FolderStudy(Path(wanted))
        return
    is_file = isinstance(study, Mapping) or os.path.isfile(wanted)
    file = specfile.load(study, ()) if is_file else None
    resolved = None
    if file and not finding.lacks_its_table(file):
        try:
            resolved = resolve_file(file)
        except InputError as refusal:
            wanted, file = finding.despite(refusal, file), None
    with ExitStack() as stack:
        try:
            link = stack.enter_context(Link())
            if file and not resolved:
                wanted = finding.without_table(link, file)
            found = Study(_signature(wanted, resolved, link.journal.names(), link), link)
            stack.callback(setattr, found, "_link", None)
        except (Outage, NoSuchStudy) as error:
            found = _from_folder(wanted, resolved, error)
        yield found


def _signature(
    wanted: str, resolved: Resolved | None, names: dict[str, str], link: Link | None = None
) -> str:
    return finding.of_file(resolved, names, link) if resolved else finding.match(wanted, names)


def _from_folder(wanted: str, resolved: Resolved | None, error: Exception) -> Study:
    names = environment.study_folders()
    fingerprints = environment.study_folders("fingerprint")
    known = {key: study for study, key in fingerprints.items() if key}
    unmarked = [study for study in reversed(names) if not fingerprints.get(study)]
    with suppress(InputError):
        signature = known.get(resolved.fingerprint or "") if resolved else None
        if resolved and not signature and resolved.plan.signature() not in names:
            store = Store(environment.store_url())
            early = early_studies.find(resolved, _submissions(unmarked), store)
            signature = early.plan.signature() if early else None
        signature = signature or _signature(wanted, resolved, names)
        found = _folder_study(views.folder(signature))
        why = str(error) if isinstance(error, Outage) else "Redis does not have this study."
        log.warning("%s This is from its folder, %s.", why, found.folder)
        return found
    raise error from None


def _submissions(signatures: list[str]) -> Iterator[Submitted]:
    """Yield the plan and settings of each of those studies whose folder can be read."""
    for signature in signatures:
        with suppress(InputError):
            state, _ = history.of_folder(views.folder(signature))
            yield Submitted(plan=state.plan, settings=state.settings)


def _folder_study(path: Path) -> FolderStudy:
    try:
        return FolderStudy(path)
    except InputError as problem:
        log.warning("%s Only its model can be used.", problem)
        return ModelOnlyStudy(path, problem)


def summaries() -> list[views.Summary]:
    """Every study's summary, the last to be submitted last."""
    with Link() as link:
        return [Study(signature, link).overview() for signature in link.journal.names()]
