"""Submit a study. Its way has five steps, each in a module of its own.

1. Read: `schema.specfile` parses the file and applies the overrides.
2. Plan: `opening.resolve_file` loads the tables, and `planning.resolve` fills in every default.
3. Find: `deciding.decide` looks for the study among those that exist, and chooses what to do.
4. Store: `launch.commit` puts the encoded rows in the store,
5. Journal: and then writes the plan to the journal, where the coordinator sees it.
"""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

from coord.client import deciding, launch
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
POLL_SECONDS = 0.05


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
    file = specfile.load(study, overrides)
    with head_start.given(file):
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
    """Submit a study that is planned, and `tell` the notes of the plan that it turns out to have.

    If it `may_inherit`, it reuses the search of a study that only ends differently. The other
    arguments are those of `submit`.
    """
    if git_save:
        provenance.clean_tree(resolved.folder)  # Before any process starts.
    with ExitStack() as on_failure:
        link = on_failure.enter_context(Link())
        if git_save:
            resolved = launch.with_saved_code(link, resolved)
        decided = deciding.decide(link, resolved, retry, anew=replace)
        if tell:
            for note in *decided.resolved.notes, *launch.missed_kinds(link, decided):
                tell(note)
        launch.check(link, decided)
        launch.commit(link, decided, may_inherit=may_inherit and not replace)
        study = Study(decided.signature, link)
        _attend(study, link, resolved, detach, list(callbacks))
        on_failure.pop_all()  # The study now holds the link.
    return study


def _attend(
    study: Study, link: Link, resolved: Resolved, detach: bool, callbacks: list[Any]
) -> None:
    """Set up what a submitted study needs from its client: the stack, a nameserver, trackers."""
    if link.stack and detach and not study.snapshot().ended:
        link.stack.request("linger")
    if isinstance(resolved.plan, HpBandSterPlan) and (link.stack or link.journal.has_leader()):
        _wait_for_nameserver(study)
    if callbacks or resolved.track:
        from coord.tracking.feeds import Feeds

        study.feeds = Feeds({study.signature: resolved}, callbacks, detach)


def _wait_for_nameserver(study: Study) -> None:
    deadline = time.monotonic() + NAMESERVER_SECONDS
    while time.monotonic() < deadline:
        state = study.snapshot()
        # Its first job is queued in the step that starts the nameserver.
        if state.ended or (state.open and study.nameserver()):
            return
        time.sleep(POLL_SECONDS)


def _log(note: Note) -> None:
    log.log(note.level, "%s", note)
