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


def share_done(state: StudyState, now: float) -> float | None:
    """Of the limit that is nearest, if it has one."""
    stop = state.settings.stop
    shares = (state.search_seconds(now), stop.seconds), (state.trials, stop.trials)
    return max((spent / limit for spent, limit in shares if limit), default=None)


def best_value(state: StudyState) -> float | None:
    job = state.shipped or state.best
    return job.result.value if job and job.result else None


def describe(state: StudyState, now: float, slots: int, waiting: str | None) -> list[str]:
    if not state.has_started:
        return [f"Waiting: {waiting}" if waiting else "Waiting for a worker."]
    stop, spent = state.settings.stop, state.search_seconds(now)
    clock = f"{'Finishing' if state.stopping else 'Searching'}: {spent:.0f} s"
    if stop.seconds and not state.stopping:
        clock += f", {max(0, stop.seconds - spent):.0f} s left"
    trials = f"{state.trials}{f' of {stop.trials}' if stop.trials else ''} trial(s)"
    lines = [f"{clock}, {trials}, {len(state.running())} of {slots} slots busy"]
    if (value := best_value(state)) is not None:
        lines.append(f"best {state.plan.metric} {value:.6g}")
        if untuned := views.baseline(state):
            gain = (value - untuned) / abs(untuned) * (1 if state.plan.direction == "max" else -1)
            how = f"{abs(gain):.1%} {'better' if gain > 0 else 'worse'} than" if gain else "as"
            lines[-1] += f", {how} untuned" + f" ({untuned:.6g})" * bool(gain)
    if state.failures and (last := state.failures[-1].outcome):
        lines.append(f"{len(state.failures)} failed, the last with: {last.error}")
    return [*lines, *([f"Waiting: {waiting}"] if waiting else [])]
