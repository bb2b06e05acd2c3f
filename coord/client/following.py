"""Follow a study: wait for its end, say why it waits, and pause it."""

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from coord.backend import OUTAGE_SECONDS, Outage, Replay, fleet, patiently
from coord.backend.nameserver import Book, write_credentials
from coord.errors import CoordError, quoted
from coord.local.link import Link
from coord.schema import events
from coord.schema.plan import HpBandSterPlan
from coord.state import StudyState, views

PAUSE_SECONDS = 3
POLL_SECONDS = 0.1  # Events are folded in batches, because the cores are busy.


def until_ended(link: Link, read: Callable[[], StudyState], timeout: float | None) -> events.Ended:
    """Wait for a study's end. Keep the local stack serving, and wait out a Redis that is down."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout

    def look() -> StudyState:
        if link.stack:
            link.stack.check()
        state = read()
        if not state.ended and link.stack:
            link.stack.request("serve")
            if state.paused:  # By another client, but this one still wants it.
                event = events.Submitted(plan=state.plan, settings=state.settings)
                link.journal.tell(state.signature, event)
        return state

    while True:
        state = patiently(look, seconds=OUTAGE_SECONDS)
        if state.ended:
            return state.ended
        if time.monotonic() > deadline:
            raise TimeoutError(f"Study {state.signature} is still {state.phase}.")
        time.sleep(POLL_SECONDS)


def pause(link: Link, signatures: Iterable[str]) -> None:
    """Pause those studies, and wait a few seconds at most for their jobs to checkpoint."""
    with suppress(Outage):
        replays = [Replay(signature) for signature in signatures]
        for replay in replays:
            link.journal.tell(replay.state.signature, events.Paused())
        deadline = time.monotonic() + PAUSE_SECONDS
        for replay in replays:
            while time.monotonic() < deadline:
                if not replay.catch_up(link.journal, POLL_SECONDS).running():
                    break


def waiting(link: Link, state: StudyState) -> str | None:
    """Return why the study is not advancing, if something must be done about it."""
    if state.ended:
        return None
    if state.paused:
        reason = "was interrupted" if state.jobs else "is only registered"
        return f"It {reason}. Submit it again to go on."
    if state.store_problem:
        return state.store_problem
    owner = state.settings.owner
    if link.roster.quotas().get(owner) == 0 and not state.running():
        return f"Its owner, {quoted(owner)}, may hold no slot. `coord quota` changes that."
    obstacle = fleet.obstacle(state.plan, state.settings, link.roster.workers())
    is_starting = link.stack and "cpu" in state.settings.home_pools  # The stack has that pool.
    if is_starting and not (obstacle and obstacle.kind == "no permission"):
        return None
    has_coordinator = link.stack or link.journal.has_leader()
    # HpBandSter's workers cannot join before a coordinator serves the study.
    if not has_coordinator and (not obstacle or isinstance(state.plan, HpBandSterPlan)):
        return "No coordinator is running. Start one with `coord coordinator`."
    if not obstacle:
        return None
    pyro = nameserver(link, state)
    if pyro:
        return (
            f"No HpBandSter worker is there. Start one with run_id {pyro.run_id}, "
            f"nameserver {pyro.host} and nameserver_port {pyro.port}."
        )
    return obstacle.message


def nameserver(link: Link, state: StudyState) -> views.Nameserver | None:
    """Return what an HpBandSter worker needs to join the study, and write its credentials file."""
    run_id = state.settings.run_id
    if not run_id:
        return None
    address = Book(link.connection).address()
    if not address:
        return None
    try:
        file = write_credentials(state.signature, run_id, address)
    except OSError as error:
        raise CoordError(f"Cannot write {error.filename}: {error.strerror}. Fix that.") from None
    return views.Nameserver(**address._asdict(), run_id=run_id, credentials=str(file))


def slots(link: Link, state: StudyState) -> int:
    """Return the slots that the study's pools have."""
    return sum(worker.slots for worker in fleet.serving(state.settings, link.roster.workers()))
