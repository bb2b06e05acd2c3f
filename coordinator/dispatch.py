"""Put a message on a pool's Celery queue for each queued job that has a place there."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kombu.exceptions import KombuError

from coord.backend import Connection, Outage, broker
from coord.state import StudyState
from coordinator.sharing.places import Place

# A job that is still unclaimed this long after its message left the queue is published again.
LOST_SECONDS = 2.0


@dataclass
class _Sent:
    place: Place
    revision: int
    number: int  # Among the messages sent to that pool.
    left_queue: float | None = None


class Dispatcher:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._app = broker.app(connection.url)
        self._producer: Any = None
        self._sent: dict[str, dict[str, _Sent]] = {}
        self._count = Counter[str]()

    def publish(self, state: StudyState, places: Mapping[str, Place]) -> None:
        """Send what has not been sent. A doubled message is harmless: only one claim succeeds."""
        before, sent, due = self._sent.get(state.signature, {}), {}, []
        for name, place in places.items():
            if not place.is_waiting:
                continue
            last = before.get(name)
            if last is None or last.place is not place or last.revision != state.revision:
                due.append(place)
                self._count[place.pool] += 1
                last = _Sent(place, state.revision, self._count[place.pool])
            sent[name] = last
        if due:
            self._send(state, due)
        self._sent[state.signature] = sent

    def find_lost(self, now: float) -> None:
        """Forget messages that a worker took and did not act on, so that they are sent again."""
        pools = {one.place.pool for sent in self._sent.values() for one in sent.values()}
        taken = {pool: self._count[pool] - broker.waiting(self._connection, pool) for pool in pools}
        for sent in self._sent.values():
            for job, message in list(sent.items()):
                if message.number <= taken[message.place.pool]:  # First in, first out.
                    message.left_queue = message.left_queue or now
                    if now >= message.left_queue + LOST_SECONDS:
                        del sent[job]

    def forget(self, study: str) -> None:
        self._sent.pop(study, None)

    def _send(self, state: StudyState, places: list[Place]) -> None:
        try:
            with self._connection.explained():
                if not self._producer:
                    self._producer = self._app.amqp.Producer(self._app.connection_for_write())
                with self._producer.batch():  # Redis then waits for its disk once.
                    for place in places:
                        message = broker.Message.about(state, place.job)
                        broker.send(self._app, message, place.pool, self._producer)
        except (KombuError, Outage) as error:
            self._producer = None
            raise Outage(f"Cannot publish a job: {error}") from None
