"""Put a message on its pool's Celery queue for each job that the journal has as queued."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from kombu.exceptions import KombuError

from coord.backend import Connection, Outage, broker
from coord.state import StudyState
from coord.state.jobs import AnyJobState

# A job that is still unclaimed this long after its message left the queue is published again.
LOST_SECONDS = 2.0


@dataclass
class _Sent:
    attempt: int
    revision: int
    number: int  # Among the messages sent to its pool.
    left_queue: float | None = None


class Dispatcher:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._app = broker.app(connection.url)
        self._producer: Any = None
        self._sent: dict[str, dict[str, _Sent]] = {}
        self._count = Counter[str]()

    def publish(self, state: StudyState) -> None:
        """Send what has not been sent. A doubled message is harmless: only one claim succeeds."""
        pool = state.settings.queue
        before, sent = self._sent.get(state.signature, {}), {}
        for job in state.open.values():
            if job.state != "queued" or not state.may_start(job):
                continue
            last = before.get(job.job.id)
            if last is None or (last.attempt, last.revision) != (job.attempt, state.revision):
                self._send(state, job)
                self._count[pool] += 1
                last = _Sent(job.attempt, state.revision, self._count[pool])
            sent[job.job.id] = last
        self._sent[state.signature] = sent

    def find_lost(self, state: StudyState, now: float) -> None:
        """Forget messages that a worker took and did not act on, so that they are sent again."""
        pool, sent = state.settings.queue, self._sent.get(state.signature, {})
        if not sent:
            return
        with self._connection.explained() as redis:
            taken = self._count[pool] - redis.llen(broker.PREFIX + pool)  # First in, first out.
        for job, message in list(sent.items()):
            if message.number <= taken:
                message.left_queue = message.left_queue or now
                if now >= message.left_queue + LOST_SECONDS:
                    del sent[job]

    def forget(self, study: str) -> None:
        self._sent.pop(study, None)

    def _send(self, state: StudyState, job: AnyJobState) -> None:
        message = broker.Message.about(state, job)
        try:
            with self._connection.explained():
                if not self._producer:
                    self._producer = self._app.amqp.Producer(self._app.connection_for_write())
                broker.send(self._app, message, state.settings.queue, self._producer)
        except (KombuError, Outage) as error:
            self._producer = None
            raise Outage(f"Cannot publish a job: {error}") from None
