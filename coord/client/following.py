"""Follow a study: wait for its end, say why it waits, and pause it."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from coord.backend import OUTAGE_SECONDS, Outage, Replay, fleet, patiently
from coord.backend.nameserver import Book, write_credentials
from coord.errors import CoordError
from coord.local.link import Link
from coord.schema import events
from coord.schema.plan import HpBandSterPlan
from coord.state import StudyState, views

PAUSE_SECONDS = 3


def until_ended(link: Link, read: Callable[[], StudyState], timeout: float | None) -> events.Ended:
    """It keeps the local stack serving, and waits out a Redis that is down."""
    deadline = float("inf") if timeout is None else time.monotonic() + timeout

    def step() -> StudyState:
        if link.stack:
            link.stack.check()
        state = read()
        if not state.ended and link.stack:
            link.stack.request("serve")
            if state.paused:  # By another client, but this one still wants it.
                event = events.Submitted(plan=state.plan, settings=state.settings)
                link.journal.tell(state.signature, event)
        return state

    while not (state := patiently(step, seconds=OUTAGE_SECONDS)).ended:
        if time.monotonic() > deadline:
            raise TimeoutError(f"Study {state.signature} is still {state.phase}.")
        time.sleep(0.1)  # Fold events in batches: the cores are busy.
    return state.ended


def pause(link: Link, studies: Iterable[str]) -> None:
    """Return once their running jobs have checkpointed, or after a few seconds."""
    with suppress(Outage):
        replays = list(map(Replay, studies))
        for replay in replays:
            link.journal.tell(replay.state.signature, events.Paused())
        deadline = time.monotonic() + PAUSE_SECONDS
        for replay in replays:
            while time.monotonic() < deadline and replay.catch_up(link.journal, 0.1).running():
                pass


def waiting(link: Link, state: StudyState) -> str | None:
    """Why the study is not advancing, if something must be done about it."""
    if state.ended:
        return None
    if state.paused:
        why = "was interrupted" if state.jobs else "is only registered"
        return f"It {why}. Submit it again to go on."
    if state.store_problem or (link.stack and state.settings.queue == "cpu"):
        return state.store_problem
    found = fleet.obstacle(state.plan, state.settings, link.roster.workers())
    is_led = link.stack or link.journal.has_leader()
    if not is_led and (not found or isinstance(state.plan, HpBandSterPlan)):
        return "No coordinator is running. Start one with `coord coordinator`."
    if found and (pyro := nameserver(link, state)):
        return (
            f"No HpBandSter worker is there. Start one with run_id {pyro.run_id}, "
            f"nameserver {pyro.host} and nameserver_port {pyro.port}."
        )
    return found.message if found else None


def nameserver(link: Link, state: StudyState) -> views.Nameserver | None:
    if not (run_id := state.settings.run_id) or not (address := Book(link.connection).address()):
        return None
    try:
        file = write_credentials(state.signature, run_id, address)
    except OSError as error:
        raise CoordError(f"Cannot write {error.filename}: {error.strerror}. Fix that.") from None
    return views.Nameserver(**address._asdict(), run_id=run_id, credentials=str(file))
