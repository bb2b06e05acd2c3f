"""Submit a study."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

from coord.client import launch
from coord.client.opening import resolve_file
from coord.client.study import Study, held
from coord.local import head_start
from coord.local.link import Link
from coord.planning import provenance
from coord.planning.resolve import Resolved, StudySource
from coord.schema import Note, specfile
from coord.schema.plan import HpBandSterPlan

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

    Args:
        study: The path of a study file, or a dict with its keys. Tables may be DataFrames, and
            the metric a function.
        overrides: Changes to its keys, such as `["stop.seconds=600"]`.
        detach: Let the local stack run it to its end. Otherwise it runs while this process does.
        retry: Run its failed jobs again.
        replace: Start over. The results so far go to an archive.
        git_save: Refuse a dirty git tree, and have workers run the commit's code.
        callbacks: Functions that get each job's row, or objects with any of the methods
            `on_start(info)`, `on_job(row)` and `on_end(info)`.

    Returns:
        The study, at once. Call `wait` for its end.

    Example:
        >>> study = coord.submit({"data": {"train": "train.csv", "label": "churn"}}).wait()
    """
    with head_start.given(file := specfile.load(study, overrides)):
        resolved = resolve_file(file)
        started = start(resolved, detach, retry, replace, git_save, callbacks, tell=_log)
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
    may_inherit: bool = True,
    tell: Callable[[Note], None] | None = None,
) -> Study:
    """Submit a resolved study, and `tell` the notes of the plan that it turns out to have.

    If it `may_inherit`, it reuses the search of a study that only ends differently.
    """
    if git_save:
        provenance.clean_tree(resolved.folder)
    with ExitStack() as on_failure:
        link = on_failure.enter_context(Link())
        resolved = launch.with_saved_code(link, resolved) if git_save else resolved
        decided = launch.decide(link, resolved, retry, replace)
        if tell:
            for note in decided.resolved.notes:
                tell(note)
        launch.check(link, decided)
        launch.commit(link, decided, may_inherit=may_inherit and not replace)
        study = Study(decided.signature, link)
        if link.stack and detach and not study.snapshot().ended:
            link.stack.request("linger")
        if isinstance(resolved.plan, HpBandSterPlan) and (link.stack or link.journal.has_leader()):
            _wait_for_nameserver(study)
        if (callbacks := list(callbacks)) or resolved.track:
            from coord.tracking.feeds import Feeds

            study.feeds = Feeds({study.signature: resolved}, callbacks, detach)
        on_failure.pop_all()
    return study


def _log(note: Note) -> None:
    log.log(note.level, "%s", note)


def _wait_for_nameserver(study: Study) -> None:
    deadline = time.monotonic() + NAMESERVER_SECONDS
    # Its first job is queued in the step that starts the nameserver.
    while not (study.snapshot().open and study.nameserver()) and not study.snapshot().ended:
        if time.monotonic() > deadline:
            break
        time.sleep(0.05)
