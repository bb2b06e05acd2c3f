"""Submit a study, or find one."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from coord.backend.connection import Outage
from coord.base import environment
from coord.client import finding, launch
from coord.client.finding import NoSuchStudy
from coord.client.offline import FolderStudy
from coord.client.study import Study, held
from coord.errors import InputError
from coord.local.link import Link
from coord.planning import provenance
from coord.planning.resolve import Resolved, StudySource, resolve
from coord.state import views

log = logging.getLogger(__name__)

NAMESERVER_SECONDS = 30


def submit(
    study: StudySource,
    overrides: Iterable[str] = (),
    detach: bool = False,
    *,
    retry: bool = False,
    replace: bool = False,
    git_save: bool = False,
    callbacks: Iterable[Any] = (),
) -> Study:
    """Start a study, attach to it, or go on with it.

    On the local stack it runs while this process does, or to its end if `detach` is set.
    """
    resolved = resolve(study, overrides)
    for note in resolved.notes:
        log.log(logging.WARNING if note.startswith("Warning") else logging.INFO, "%s", note)
    started = start(resolved, detach, retry, replace, git_save, callbacks)
    held.add(started)
    if detach or started.snapshot().ended:
        started.close()
    return started


def start(
    resolved: Resolved,
    detach: bool = False,
    retry: bool = False,
    replace: bool = False,
    git_save: bool = False,
    callbacks: Iterable[Any] = (),
) -> Study:
    if git_save:
        provenance.clean_tree(resolved.folder)
    with ExitStack() as on_failure:
        link = on_failure.enter_context(Link())
        resolved = launch.with_saved_code(link, resolved) if git_save else resolved
        decided = launch.decide(link, resolved, retry, replace)
        launch.check(link, decided)
        launch.commit(link, decided)
        study = Study(decided.signature, link)
        if link.stack and detach and not study.snapshot().ended:
            link.stack.request("linger")
        if resolved.plan.hpbandster and (link.stack or link.journal.has_leader()):
            _wait_for_nameserver(study)
        if (callbacks := list(callbacks)) or resolved.track:
            from coord.tracking.feeds import Feeds

            study.feeds = Feeds({study.signature: resolved}, callbacks, detach)
        on_failure.pop_all()
    return study


def _wait_for_nameserver(study: Study) -> None:
    deadline = time.monotonic() + NAMESERVER_SECONDS
    # Its first job is queued in the step that starts the nameserver.
    while not (study.snapshot().open and study.nameserver()) and not study.snapshot().ended:
        if time.monotonic() > deadline:
            break
        time.sleep(0.05)


def load_study(study: StudySource) -> Study:
    """The study with this signature, unique prefix, name, Celery task id, study file or folder."""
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
    resolved = resolve(study) if is_file else None
    with ExitStack() as stack:
        try:
            link = stack.enter_context(Link())
            found = Study(_signature(wanted, resolved, link.journal.names()), link)
            stack.callback(setattr, found, "_link", None)
        except (Outage, NoSuchStudy) as error:
            found = _from_folder(wanted, resolved, error)
        yield found


def _signature(wanted: str, resolved: Resolved | None, names: dict[str, str]) -> str:
    if not resolved:
        return finding.match(wanted, names)
    if (signature := resolved.among(lambda: names).plan.signature()) not in names:
        raise NoSuchStudy(
            f"{wanted or 'study'}: it has not been submitted as it stands. Submit it, or name "
            "a signature from `coord status` if it ran with KEY=VALUE overrides."
        )
    return signature


def _from_folder(wanted: str, resolved: Resolved | None, error: Exception) -> Study:
    with suppress(InputError):
        found = FolderStudy(views.folder(_signature(wanted, resolved, environment.study_folders())))
        why = str(error) if isinstance(error, Outage) else "Redis does not have this study."
        log.warning("%s This is from its folder, %s.", why, found.folder)
        return found
    raise error from None


def summaries() -> list[dict[str, Any]]:
    """Every study's summary, the last to be submitted last."""
    with Link() as link:
        return [Study(signature, link).summary() for signature in link.journal.names()]
