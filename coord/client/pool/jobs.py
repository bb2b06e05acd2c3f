"""Run a table's job: a study of its own, with one job."""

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

LOOK_SECONDS, START_SECONDS = 0.5, 3


def run(link: Link, plan: TablePlan, settings: Settings, order: Document) -> Refusal | int:
    """It goes on with one that was interrupted. Returns the rows, unless they were refused."""
    replay = Replay(signature := plan.signature())
    if link.stack:
        link.stack.request("serve")
    state = replay.catch_up(link.journal)
    if state.ended:  # What it left is not wanted, or not whole.
        link.journal.erase(signature)
    if state.phase == "failed":  # A damaged piece would fail it again.
        link.store.remove(parts.key(plan.folder, WORK))
    if state.ended or not state.exists or state.paused or state.settings != settings:
        link.store.remove(Refusal.key(plan.folder))
        order.write(link.store, plan.folder)
        link.journal.tell(signature, events.Submitted(plan=plan, settings=settings))
    began = looked = time.monotonic()

    def read() -> StudyState:
        nonlocal looked
        state = replay.catch_up(link.journal)
        if not state.exists:
            raise CoordError(f"Study {signature}, the table's job, was removed. Run this again.")
        if (now := time.monotonic()) > looked + LOOK_SECONDS:
            looked = now
            _show(step, link, state, plan, may_complain=now > began + START_SECONDS)
        return state

    with progress.step("Starting the workers") as step:
        try:
            ended = following.until_ended(link, read, None)
        except KeyboardInterrupt:
            following.pause(link, [signature] if link.stack else [])
            raise
    if ended.state != "finished" or not (result := state.best and state.best.result):
        raise CoordError(f"The job to {settings.comment} was not finished: {ended.reason}")
    with suppress(NotStored):
        return Refusal.read(link.store, plan.folder)
    return int(result.value)


def _show(
    step: progress.Step, link: Link, state: StudyState, plan: TablePlan, may_complain: bool
) -> None:
    if may_complain and (waiting := following.waiting(link, state)):
        step.title = step.news = f"Waiting: {waiting}"
    elif state.running():
        with suppress(NotStored):
            at = Progress.read(link.store, plan.folder)
            step.title = f"{at.title} on the pool: {at.done} of {at.total} pieces"
            step.share, step.news = at.done / max(1, at.total), at.title


def remove(link: Link, plan: TablePlan) -> None:
    link.journal.erase(plan.signature())
    link.store.remove(parts.root(plan.folder))
