"""Put a message on its pool's Celery queue for each job that the journal has as queued."""

import uuid
from dataclasses import dataclass
from typing import Any

from kombu.exceptions import KombuError

from coord import broker
from coord.connection import Connection, Outage
from coord.state import JobState, StudyState

# A job still unclaimed this long after its queue ran empty has lost its message.
LOST_SECONDS = 3.0


@dataclass(frozen=True)
class _Sent:
    attempt: int
    revision: int
    at: float


class Dispatcher:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._app = broker.app(connection.url)
        self._producer: Any = None
        self._sent: dict[str, dict[str, _Sent]] = {}

    def publish(self, state: StudyState, now: float) -> None:
        """A doubled message is harmless, because only one claim succeeds."""
        before, sent = self._sent.get(state.signature, {}), {}
        for job in state.open.values():
            if job.state != "queued" or (state.stopping and job.job.kind != "final"):
                continue
            last = before.get(job.job.id)
            if last is None or (last.attempt, last.revision) != (job.attempt, state.revision):
                self._send(state, job)
                last = _Sent(job.attempt, state.revision, now)
            sent[job.job.id] = last
        self._sent[state.signature] = sent

    def find_lost(self, state: StudyState, now: float) -> None:
        """Forget messages that left the queue but led to no claim, so they are sent again."""
        sent = self._sent.get(state.signature, {})
        old = [job for job, message in sent.items() if message.at < now - LOST_SECONDS]
        if old:
            with self._connection.explained() as redis:
                is_empty = not redis.llen(broker.PREFIX + state.settings.resources.queue)
            for job in old if is_empty else ():
                del sent[job]

    def forget(self, study: str) -> None:
        self._sent.pop(study, None)

    def _send(self, state: StudyState, job: JobState) -> None:
        about = {"study": state.signature, "trial": job.job.trial, "budget": job.job.budget}
        try:
            with self._connection.explained():
                self._producer = self._producer or self._app.amqp.Producer(
                    self._app.connection_for_write()
                )
                self._app.send_task(
                    broker.TASK,
                    kwargs={**about, "job": job.job.id, "revision": state.revision},
                    task_id=f"{state.signature}-{job.job.id}-{uuid.uuid4().hex[:6]}",
                    queue=state.settings.resources.queue,
                    producer=self._producer,
                    ignore_result=True,
                )
        except (KombuError, Outage) as error:
            self._producer = None
            raise Outage(f"Cannot publish a job: {error}") from None
