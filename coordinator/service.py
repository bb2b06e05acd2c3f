"""The coordinator's loop: read events, fold them, decide, journal, publish."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from coord.backend import Connection, Outage, Roster, Worker, fleet
from coord.backend.journal import PAGE, WAKE, Cursor, Fenced, Journal
from coord.base import environment
from coord.errors import redacted
from coord.schema import Event, events
from coord.schema.plan import HpBandSterPlan
from coord.storage import Store, StoreError, checkpoints
from coordinator.dispatch import Dispatcher
from coordinator.scheduler import Scheduler
from coordinator.sharing.shares import Shares

if TYPE_CHECKING:
    from coordinator.hpbandster.nameserver import Nameserver

log = logging.getLogger(__name__)

Pyro = tuple[str, int | None]
LOOPBACK: Pyro = "127.0.0.1", None
TICK_SECONDS = 0.2
BATCH_SECONDS = 0.02  # Events that come within this are handled together.
CHORES_SECONDS = 1.0
# Workers of one pool start at different times, and the large one may come last.
TOO_LARGE_SECONDS = 10.0


class Coordinator:
    def __init__(self, connection: Connection, store: Store, pyro: Pyro = LOOPBACK) -> None:
        """`pyro` is where the nameserver is to listen, once a study needs it."""
        self._pyro = pyro
        self._nameserver: Nameserver | None = None
        self.journal = Journal(connection)
        self.roster = Roster(connection)
        self.dispatcher = Dispatcher(connection)
        self.store = store
        self.shares = Shares()
        self.token = uuid.uuid4().hex
        self.lease = environment.lease_seconds()
        self.leading = False
        self.studies: dict[str, Scheduler] = {}
        self.cursors = {WAKE: Cursor()}
        self.workers: list[Worker] = []
        self.quotas: dict[str, int] = {}
        self._sweeper = ThreadPoolExecutor(1)
        self._keeps_checkpoints = os.environ.get("COORD_KEEP_CHECKPOINTS") == "1"
        self._too_large_since: dict[str, float] = {}
        self._clock_offset = self._next_chores = 0.0
        self._complaint = ""

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                if time.monotonic() >= self._next_chores:
                    self._chores()
                if self.leading:
                    self._step()
                    stop.wait(BATCH_SECONDS)
                else:
                    stop.wait(TICK_SECONDS)
                self._complaint = ""
            except (Outage, Fenced) as error:
                if str(error) != self._complaint:
                    log.warning("%s", error)
                self._complaint = str(error)
                self._step_down()
                stop.wait(TICK_SECONDS)
        with suppress(Outage):
            self.journal.resign(self.token)
        self._sweeper.shutdown(cancel_futures=True)

    def _step(self) -> None:
        if not self._read():
            return
        now = time.monotonic() + self._clock_offset
        ready = self._review(now)
        proposed = self.shares.fill(ready, self.workers, now, self.quotas)
        # Journal first: a job lost between these lines is published again on replay.
        for signature, decisions in proposed.events.items():
            self._decide(signature, decisions)
        for signature, job, is_held in proposed.holds:
            self.journal.hold(signature, self.token, job, is_held)
        for study in ready:
            signature = study.state.signature
            if signature in self.studies and not _is_for_hpbandster(study):
                self.dispatcher.publish(study.state, self.shares.places_of(signature))
        self._serve_hpbandster()
        for signature, error in proposed.errors.items():
            self._fail(signature, error)

    def _review(self, now: float) -> list[Scheduler]:
        """Journal what is due in each study. Return those that may get more jobs."""
        ready = []
        for signature, study in list(self.studies.items()):
            with self._alone(signature):
                for job in study.take_spent():
                    if not self._keeps_checkpoints:
                        self._sweeper.submit(self._sweep, signature, job)
                if study.state.ended or study.state.paused:
                    log.info("Study %s is %s.", signature, study.state.phase)
                    self._drop(signature)
                    continue
                decisions = study.review(now)
                if decisions:
                    self._decide(signature, decisions)
                else:
                    ready.append(study)
        return ready

    def _serve_hpbandster(self) -> None:
        states = [study.state for study in self.studies.values() if _is_for_hpbandster(study)]
        if states and not self._nameserver:
            from coordinator.hpbandster.nameserver import Nameserver

            host, port = self._pyro
            try:
                self._nameserver = Nameserver(self.journal.connection, host, port)
            except OSError as error:
                reason = (
                    f"the Pyro nameserver cannot listen on {host}, port {port or 'any'}: "
                    f"{error.strerror}. Change COORD_NAMESERVER."
                )
                for state in states:
                    self._decide(state.signature, [events.Ended(state="failed", reason=reason)])
        if self._nameserver:
            self._nameserver.serve(states)

    def _read(self) -> bool:
        """Fold what is new. Return False if there may be more to read before deciding."""
        # Beats first: the one that ends a stall must not be seen without its `Stalled`.
        for signature, study in self.studies.items():
            study.state.beats = self.journal.beats(signature) if study.state.running() else {}
        pages = self.journal.read(self.cursors, TICK_SECONDS)
        for signature, page in pages.items():
            with self._alone(signature):
                for entry in page:
                    self.studies[signature].apply(entry.at, entry.event)
                if page and not self.studies[signature].state.exists:
                    self._drop(signature)  # It was erased.
        if WAKE in pages and self._adopt():
            return False
        has_read_all = all(len(page) < PAGE for page in pages.values())
        return has_read_all and all(study.state.exists for study in self.studies.values())

    def _chores(self) -> None:
        was_leading = self.leading
        self.leading = self.journal.lead(self.token, self.lease, renew=was_leading)
        if not self.leading and self._nameserver:  # The next leader may need its port.
            self._nameserver.close()
            self._nameserver = None
        if was_leading and not self.leading:
            raise Fenced("This coordinator's lease ran out.")
        self._next_chores = time.monotonic() + min(CHORES_SECONDS, self.lease / 4)
        if not self.leading:
            return
        if not was_leading:
            log.info("Leading.")
        now = self.journal.connection.now()
        self._clock_offset = now - time.monotonic()
        for signature, study in list(self.studies.items()):
            self.journal.reap(signature)
            if study.state.exists:
                self._check_size(study, now)
        self.dispatcher.find_lost(now)
        self._adopt()

    def _adopt(self) -> bool:
        """Take in the workers and the studies that are there now. Say whether any study is new."""
        workers, self.quotas = self.roster.workers(), self.roster.quotas()
        if workers != self.workers:  # What was worked out for this list holds while it stays.
            self.workers = workers
        new = self.journal.active() - self.studies.keys()
        for signature in new:
            log.info("Running study %s.", signature)
            self.studies[signature] = Scheduler(signature)
            self.cursors[signature] = Cursor()
        return bool(new)

    def _check_size(self, study: Scheduler, now: float) -> None:
        state = study.state
        obstacle = None
        if not state.has_started:  # One that has run did fit a worker, which may come back.
            obstacle = fleet.obstacle(state.plan, state.settings, self.workers)
        if not obstacle or obstacle.kind != "too large":
            self._too_large_since.pop(state.signature, None)
            return
        since = self._too_large_since.setdefault(state.signature, now)
        if now - since > TOO_LARGE_SECONDS:
            self._decide(state.signature, [events.Ended(state="failed", reason=obstacle.message)])

    def _decide(self, signature: str, decisions: Sequence[Event]) -> None:
        revision = self.studies[signature].state.revision
        if not self.journal.decide(signature, self.token, revision, decisions):
            self._drop(signature)  # A client changed the study meanwhile: replay it.
            self._next_chores = 0

    @contextmanager
    def _alone(self, signature: str) -> Iterator[None]:
        """A study that the coordinator cannot handle fails by itself, and the others go on."""
        try:
            yield
        except (Outage, Fenced):
            raise
        except Exception as error:
            self._fail(signature, error)

    def _fail(self, signature: str, error: Exception) -> None:
        log.error("Study %s broke the coordinator.", signature, exc_info=error)
        reason = redacted(f"the coordinator could not run it: {type(error).__name__}: {error}")
        self._drop(signature)
        self.journal.tell(signature, events.Ended(state="failed", reason=reason))

    def _drop(self, signature: str) -> None:
        for table in self.studies, self.cursors, self._too_large_since:
            table.pop(signature, None)
        self.dispatcher.forget(signature)
        self.shares.forget(signature)

    def _step_down(self) -> None:
        """Memory may now be ahead of the journal or behind it, so none of it is kept."""
        self.leading, self._next_chores = False, 0
        for signature in list(self.studies):
            self._drop(signature)

    def _sweep(self, signature: str, job: str) -> None:
        try:
            self.store.remove(checkpoints.folder(signature, job))
        except StoreError as error:
            log.warning("%s", error)


def _is_for_hpbandster(study: Scheduler) -> bool:
    return isinstance(study.state.plan, HpBandSterPlan)
