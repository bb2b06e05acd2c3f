"""Stand in for an unchanged HpBandSter worker: claim its jobs and journal their results."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import Pyro4
from Pyro4.errors import PyroError

from coord.backend import Attempt, Connection, Journal, Outage, Roster, Worker, patiently
from coord.base import environment
from coord.errors import listed, redacted
from coord.schema import TrialResult, answers, events
from coord.schema.events import BEAT_SECONDS
from coord.schema.plan import HPBANDSTER_POOL, Settings
from coord.state import StudyState, TrialState

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.02
SILENT_SECONDS = 60  # Its compute() may hold Python's lock for long, so silence is not death.
PROBE_SECONDS = 1  # A longer wait between two beats would pass for a stall of the study.
RESULT_SECONDS = 5  # For a result to come from a worker that is no longer busy.
STOP_SECONDS = 5  # For a job to end once its study stops.
LONGEST_ERROR = 2000


class Receiver:
    """The `callback` that a worker gives one job's result to."""

    def __init__(self, journal: Journal, state: StudyState, job: TrialState) -> None:
        self.study, self.plan, self.job = state.signature, state.plan, job.job
        self._journal = journal
        self.attempt, self.worker = job.attempt, job.worker
        self.has_result = threading.Event()

    @Pyro4.expose
    def register_result(self, _: Any, report: Any) -> None:
        if not isinstance(report, dict):
            report = {}
        answer, metric = report.get("result"), self.plan.metric
        result = answers.result(_scores(answer), metric)
        if result:
            self.finish(result, None)
            return
        error = report.get("exception")
        if not error:
            error = f'compute() returned {listed([answer])}. Return a finite "{metric}".'
        self.finish(None, redacted(str(error)[-LONGEST_ERROR:]))

    def finish(self, result: TrialResult | None, error: str | None) -> None:
        outcome = events.Finished(
            job=self.job.id, attempt=self.attempt, worker=self.worker, result=result, error=error
        )
        attempt = Attempt(self.study, self.job, self.attempt)
        patiently(lambda: self._journal.finish(attempt, outcome))
        self.has_result.set()


def _scores(answer: Any) -> dict[str, Any]:
    """Return the loss and the `info` of what compute() returned."""
    if not isinstance(answer, dict):
        return {}
    info = answer.get("info")
    scores = dict(info) if isinstance(info, dict) else {}
    return scores | {"loss": answer.get("loss")}


@dataclass(frozen=True)
class Offer:
    settings: Settings
    receiver: Receiver
    uri: Any
    crashes: int | None = None


Offers = Callable[[], list[Offer]]


class StockWorker:
    def __init__(self, redis: Connection, name: str, run_id: str, uri: str, offers: Offers) -> None:
        self._journal, self._roster, self._offers = Journal(redis), Roster(redis), offers
        self._proxy, self._lease = Pyro4.Proxy(uri), environment.lease_seconds()
        self._worker = Worker(
            name=name,
            pool=HPBANDSTER_POOL + run_id,
            host=str(Pyro4.URI(uri).host),
            pid=0,
            slots=1,
            threads=1,
            resources={},
            boosters=[],
            allow_code=True,
        )
        self.is_gone = False
        self._is_stopped = threading.Event()
        self._heard = time.monotonic()
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._is_stopped.set()

    def _run(self) -> None:
        is_busy, next_look = True, 0.0
        tried: list[Offer] = []
        while not self.is_gone and not self._is_stopped.wait(IDLE_SECONDS):
            with suppress(Outage):
                if time.monotonic() >= next_look:
                    is_busy, next_look = self._probe(), time.monotonic() + BEAT_SECONDS
                offers = self._offers()
                if is_busy or offers is tried:
                    continue
                tried = offers
                for offer in offers:
                    if offer.settings.may_use(self._worker.pool) and self._take(offer):
                        next_look = 0
                        break
        self._proxy._pyroRelease()
        with suppress(Outage):
            self._roster.leave(self._worker)

    def _probe(self) -> bool:
        """Ask the worker whether it is busy, and tell the roster if it is still there."""
        try:
            self._proxy._pyroTimeout = min(PROBE_SECONDS, self._lease / 4)
            is_busy, self._heard = bool(self._proxy.is_busy()), time.monotonic()
        except Exception as error:  # Whatever has this name may be no worker at all.
            is_slow = "timed out" in str(error) or isinstance(error, Pyro4.errors.TimeoutError)
            self.is_gone = not is_slow or time.monotonic() > self._heard + SILENT_SECONDS
            is_busy = True
            self._proxy._pyroRelease()
        if self.is_gone:
            log.warning("The HpBandSter worker %s is gone.", self._worker.name)
        else:
            self._roster.announce(self._worker, self._lease)
        return is_busy

    def _take(self, offer: Offer) -> bool:
        receiver, job = offer.receiver, offer.receiver.job
        attempt = self._journal.claim(
            receiver.study,
            job.id,
            self._worker.name,
            self._lease,
            offer.crashes,
            pool=self._worker.pool,
        )
        if not attempt:
            return False
        receiver.attempt, receiver.worker = attempt.number, self._worker.name
        receiver.has_result.clear()
        callback = Pyro4.Proxy(offer.uri)
        callback._pyroSerializer = "json"  # Pyro's default garbles a loss that is a NumPy float.
        try:
            self._proxy._pyroTimeout = self._lease / 4
            self._proxy.start_computation(
                callback,
                (job.bracket, 0, job.trial),
                config={**receiver.plan.params, **job.config},
                budget=float(job.budget),
                working_directory=".",
            )
        except (PyroError, AttributeError):
            self._journal.release(attempt, "returned", "Its HpBandSter worker did not answer.")
        else:
            self._watch(attempt, receiver, offer.settings.stop.job_seconds)
        return True

    def _watch(self, attempt: Attempt, receiver: Receiver, limit: float | None) -> None:
        """Such a worker cannot be stopped. A job that is given up keeps it busy until it ends."""
        began = last_busy = time.monotonic()
        give_up_at = math.inf
        while not receiver.has_result.wait(min(BEAT_SECONDS, self._lease / 4)):
            now = time.monotonic()
            with suppress(Outage):
                if self._probe():
                    last_busy = now
                if self.is_gone:
                    return self._journal.release(attempt, "crashed", "Its HpBandSter worker died.")
                order = self._journal.beat(attempt)
                if order == "lost":
                    return None
                if order != "run":
                    give_up_at = min(give_up_at, now + STOP_SECONDS)
                if now > give_up_at or self._is_stopped.is_set():
                    return self._journal.release(attempt, "returned")
                if limit and now > began + limit:
                    return receiver.finish(None, f"It ran past stop.job_seconds ({limit:g}).")
                if now > last_busy + RESULT_SECONDS:
                    error = "compute() ended, and no result came. Return only plain Python values."
                    return receiver.finish(None, error)
        return None
