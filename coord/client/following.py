"""Follow a study: wait for its end, say why it waits, and pause it."""

import time
from collections import Counter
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


def describe(state: StudyState, now: float, slots: int, waiting: str | None) -> list[str]:
    if not state.has_started:
        return [f"Waiting: {waiting}" if waiting else "Waiting for a slot."]
    stop, spent = state.settings.stop, state.search_seconds(now)
    clock = f"{spent:.0f} s"
    if state.stopping:
        clock += ", finishing"
    elif stop.seconds:
        clock += f", {max(0, stop.seconds - spent):.0f} s left"
    trials = f"{state.trials}{f'/{stop.trials}' if stop.trials else ''} trials"
    lines = [f"{clock}  {trials}  {len(state.running())}/{slots} slots busy"]
    if state.bags:
        if (result := state.shipped and state.shipped.result) and result.blend:
            value, size = (result.expected or result).value, len(result.blend.weights)
            lines.append(f"expected {state.plan.metric} {value:.4g} (a blend of {size})")
    elif done := Counter(job.job.budget for job in state.search_jobs() if job.state == "done"):
        lines.append("done by budget  " + "  ".join(f"{b}: {n}" for b, n in sorted(done.items())))
    if state.best and state.best.result and not state.bags:
        value, trial = state.best.result.value, state.best.job.trial
        lines.append(f"best {state.plan.metric} {value:.6g} (trial {trial})")
    if state.failures and (last := state.failures[-1].outcome):
        lines.append(f"{len(state.failures)} failed, the last with: {last.error}")
    return [*lines, *([f"Waiting: {waiting}"] if waiting else [])]
