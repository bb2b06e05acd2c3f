"""A handle on a study: follow it, look at it and get its model."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coord.backend import fleet, nameserver
from coord.backend.connection import Outage, patiently
from coord.backend.journal import Replay
from coord.base import environment
from coord.errors import CoordError, InputError, StudyFailed
from coord.local.link import Link
from coord.model import Model, load_model
from coord.outputs import folder
from coord.schema import events
from coord.state import StudyPhase, StudyState, views
from coord.storage.store import NotStored, Store

if TYPE_CHECKING:
    import pandas

    from coord.tracking.feeds import Feeds

OUTAGE_SECONDS = 300
PAUSE_SECONDS = 3

# A study that `submit` started keeps the local stack up, even if its caller keeps no reference.
held: set["Study"] = set()


class Study:
    """A handle on a study. Each read sees the journal as it is then."""

    def __init__(self, signature: str, link: Link | None = None) -> None:
        self.signature = signature
        self._replay = Replay(signature)
        self._link = link  # Kept while the study needs the local stack to run.
        self.feeds: Feeds | None = None  # Its trackers and callbacks.

    def __repr__(self) -> str:
        return f"Study({self.signature!r})"

    def _repr_html_(self) -> str:
        from coord.outputs.reports import card

        return card.html(self)

    @property
    def store(self) -> Store:
        return self._link.store if self._link else Store(environment.store_url())

    @property
    def state(self) -> StudyPhase:
        return self.snapshot().phase

    @property
    def best(self) -> views.Best | None:
        return views.best(self.snapshot())

    @property
    def folder(self) -> Path:
        """The study folder, brought up to date."""
        with self.connected() as link:
            # While the study runs, a better job may replace the checkpoint that is being read.
            with suppress(NotStored):
                return self._write_folder(link)
            return self._write_folder(link)

    def _write_folder(self, link: Link) -> Path:
        state = self.snapshot()
        return folder.write(state, link.store, link.connection.now(), self._replay.history)

    def info(self) -> dict[str, Any]:
        """What `coord info --json` prints."""
        with self.connected() as link:
            if self.snapshot().ended:
                self._write_folder(link)
            return self.summary()

    def summary(self) -> dict[str, Any]:
        """Like `info`, but it leaves the folder alone."""
        with self.connected() as link:
            summary = views.summary(self.snapshot(), link.connection.now())
            return summary | {"waiting": self.waiting(), "nameserver": self.nameserver()}

    def nameserver(self) -> dict[str, Any] | None:
        """What an HpBandSter worker needs to join, once the coordinator serves the study."""
        with self.connected() as link:
            run_id = self.snapshot().settings.run_id
            if not run_id or not (address := nameserver.Book(link.connection).address()):
                return None
        try:
            file = nameserver.write_credentials(self.signature, run_id, address)
        except OSError as error:
            raise CoordError(
                f"Cannot write {error.filename}: {error.strerror}. Fix that."
            ) from None
        return {**address._asdict(), "run_id": run_id, "credentials": str(file)}

    def trials(self) -> "pandas.DataFrame":
        """A row per job."""
        import pandas

        return pandas.DataFrame(views.rows(self.snapshot()), columns=list(views.ROW_KEYS))

    def model(self, allow_code: bool = False) -> Model:
        """The best model so far. `allow_code` lets a preprocessor from elsewhere run."""
        with self.connected():
            state = self.snapshot()
            if not state.plan.training:
                raise InputError(f"Study {self.signature} trains no booster, so it has no model.")
            if not state.best:
                raise CoordError(f"Study {self.signature} is {state.phase}, and has no model yet.")
            return load_model(self.folder, allow_code)

    def logs(self, trial: int | None = None) -> str:
        """What its jobs printed, or those of one trial."""
        from coord.backend.job_logs import LogReader

        state = self.snapshot()
        pieces = LogReader(self.store, trial).news(state, self._replay.history)
        return "".join(piece.text for piece in pieces)

    def report(self, out: str | os.PathLike[str]) -> Path:
        """Write what `coord report` writes."""
        from coord.outputs.reports import page

        return page.write([self], Path(out))

    def export(self, out: str | os.PathLike[str]) -> Path:
        """Write the archive that `coord.import_study` restores."""
        from coord.sharing import archive

        # While the study runs, a better job may replace the checkpoint that is being read.
        with suppress(NotStored):
            return archive.write(self.snapshot(), self._replay.history, self.store, Path(out))
        return archive.write(self.snapshot(), self._replay.history, self.store, Path(out))

    def history(self) -> events.History:
        """The events that the last snapshot was folded from."""
        return self._replay.history

    def cancel(self) -> None:
        """Stop the running jobs. Results stay, and submitting again goes on."""
        with self.connected() as link:
            link.journal.tell(self.signature, events.Ended(state="cancelled", reason="on request"))
            link.journal.want(self.signature, "submit", False)
        if self in held:
            self.close()

    def wait(self, timeout: float | None = None) -> "Study":
        """Return when the study has ended. Raises StudyFailed or TimeoutError."""
        self._link = self._link or Link()
        try:
            self.follow(timeout)
        except KeyboardInterrupt:
            self.pause()
            raise
        except CoordError:
            self.close()
            raise
        self.close()
        return self

    def follow(
        self, timeout: float | None = None, watch: Callable[["Study"], None] | None = None
    ) -> None:
        """Like `wait`, but it calls `watch` as it goes and leaves the local stack up."""
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        with self.connected() as link:
            while not (state := self._step(link, watch)).ended:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"Study {self.signature} is still {state.phase}.")
            ended = state.ended
            self._write_folder(link)
        if ended.state == "failed":
            raise StudyFailed(f"Study {self.signature} failed: {ended.reason}")

    def _step(self, link: Link, watch: Callable[["Study"], None] | None) -> StudyState:
        deadline = time.monotonic() + OUTAGE_SECONDS

        def step() -> StudyState:
            if link.stack:
                link.stack.check()
            state = self.snapshot()
            if not state.ended and link.stack:
                link.stack.request("serve")
                if state.paused:  # By another client, but this one still wants it.
                    event = events.Submitted(plan=state.plan, settings=state.settings)
                    link.journal.tell(self.signature, event)
            if watch:
                watch(self)
            time.sleep(0 if state.ended else 0.1)  # Fold events in batches: the cores are busy.
            return state

        return patiently(step, give_up=lambda: time.monotonic() > deadline)

    def pause(self) -> None:
        """On the local stack, hand running jobs back and stop. A fleet's study runs on."""
        if self.feeds:
            self.feeds.hurry()
        try:
            if (link := self._link) and link.stack:
                self._replay = Replay(self.signature)  # The interrupt may have torn a fold.
                pause(link, [self.signature])
        finally:
            self.close()

    def waiting(self) -> str | None:
        """Why the study is not advancing, if something must be done about it."""
        with self.connected() as link:
            state = self.snapshot()
            if state.ended:
                return None
            if state.paused:
                why = "was interrupted" if state.jobs else "is only registered"
                return f"It {why}. Submit it again to go on."
            if state.store_problem:
                return state.store_problem
            if link.stack and state.settings.queue == "cpu":
                return None
            found = fleet.obstacle(state.plan, state.settings, link.roster.workers())
            is_led = link.stack or link.journal.has_leader()
            if not is_led and (not found or state.plan.hpbandster):
                return "No coordinator is running. Start one with `coord coordinator`."
            if found and (pyro := self.nameserver()):
                return (
                    f"No HpBandSter worker is there. Start one with run_id {pyro['run_id']}, "
                    f"nameserver {pyro['host']} and nameserver_port {pyro['port']}."
                )
            return found.message if found else None

    def snapshot(self) -> StudyState:
        with self.connected() as link:
            state = self._replay.catch_up(link.journal)
        if not state.exists:
            raise CoordError(f"Study {self.signature} was removed. Submit it to start over.")
        return state

    @contextmanager
    def connected(self) -> Iterator[Link]:
        """Use one link for several reads."""
        if self._link:
            yield self._link
            return
        self._link = Link()
        try:
            yield self._link
        finally:
            self._let_go()

    def close(self) -> None:
        """Let go of the local stack, which stops unless something else holds it."""
        held.discard(self)
        feeds, self.feeds = self.feeds, None
        try:
            if feeds:
                feeds.finish()
        finally:
            self._let_go()

    def _let_go(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close()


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
