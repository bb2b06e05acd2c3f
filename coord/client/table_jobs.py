"""Run a job over a large table on the pool. It is a study of its own, with that one job."""

import time
from contextlib import suppress

from coord.backend import Replay
from coord.base import progress
from coord.client import following
from coord.data.large.orders import Document, Progress, Refusal
from coord.data.large.passes import WORK
from coord.errors import CoordError
from coord.local.link import Link
from coord.schema import Settings, events
from coord.schema.plan import TablePlan
from coord.state import StudyState
from coord.storage import NotStored, parts

SHOW_SECONDS = 0.5  # Between two looks at the job's progress.
START_SECONDS = 3  # Until then it is normal that no worker has taken the job.


def run(link: Link, plan: TablePlan, settings: Settings, order: Document) -> Refusal | int:
    """Run the job, or go on with one that was interrupted. Return the rows, or their refusal."""
    signature = plan.signature()
    if link.stack:
        link.stack.request("serve")
    replay = Replay(signature)
    _submit(link, replay.catch_up(link.journal), plan, settings, order)
    began = last_shown = time.monotonic()

    def read() -> StudyState:
        nonlocal last_shown
        state = replay.catch_up(link.journal)
        if not state.exists:
            raise CoordError(f"Study {signature}, the table's job, was removed. Run this again.")
        now = time.monotonic()
        if now > last_shown + SHOW_SECONDS:
            last_shown = now
            _show(step, link, state, plan, may_complain=now > began + START_SECONDS)
        return state

    with progress.step("Starting the workers") as step:
        try:
            ended = following.until_ended(link, read, None)
        except KeyboardInterrupt:
            following.pause(link, [signature] if link.stack else [])
            raise
    best = replay.state.best
    if ended.state != "finished" or not best or not best.result:
        raise CoordError(f"The job to {settings.comment} was not finished: {ended.reason}")
    with suppress(NotStored):
        return Refusal.read(link.store, plan.folder)
    return int(best.result.value)


def remove(link: Link, plan: TablePlan) -> None:
    link.journal.erase(plan.signature())
    link.store.remove(parts.root(plan.folder))


def _submit(
    link: Link, state: StudyState, plan: TablePlan, settings: Settings, order: Document
) -> None:
    """Submit the job, unless it is running as it is asked for."""
    if state.ended:  # What it left is not wanted, or not whole.
        link.journal.erase(plan.signature())
    if state.phase == "failed":  # A damaged piece would fail it again.
        link.store.remove(parts.key(plan.folder, WORK))
    if state.ended or not state.exists or state.paused or state.settings != settings:
        link.store.remove(Refusal.key(plan.folder))
        order.write(link.store, plan.folder)
        link.journal.tell(plan.signature(), events.Submitted(plan=plan, settings=settings))


def _show(
    step: progress.Step, link: Link, state: StudyState, plan: TablePlan, may_complain: bool
) -> None:
    waiting = following.waiting(link, state) if may_complain else None
    if waiting:
        step.title = step.news = f"Waiting: {waiting}"
    elif state.running():
        with suppress(NotStored):
            latest = Progress.read(link.store, plan.folder)
            step.title = f"{latest.title} on the pool: {latest.done} of {latest.total} pieces"
            step.share = latest.done / max(1, latest.total)
            step.news = latest.title
