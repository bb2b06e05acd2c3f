"""The Celery worker that takes a pool's messages."""

import time
from typing import Any

import redis
from celery import Celery
from celery.worker import state as celery_state

from coord.backend import Outage, broker
from workers.attempts import Attempts

# A worker that cannot run a job must not pass it round the pool at full speed.
UNFIT_SECONDS = 0.05


class JobFailed(Exception):
    """Raised once the failure is journalled, so that Flower shows it as one."""


class Consumer:
    """Hands each message of the worker's pool to `Attempts`, in a thread for each slot."""

    def __init__(self, app: Celery, attempts: Attempts) -> None:
        self._app = app
        self._attempts = attempts
        worker = attempts.worker
        app.set_default()  # Or the pool's threads would get Celery's own, which dials RabbitMQ.

        @app.task(name=broker.TASK, throws=(JobFailed,))
        def run(**fields: Any) -> str:
            return self._handle(broker.Message(**fields))

        app.amqp.queues.select([worker.pool])
        self._controller = app.WorkController(
            hostname=worker.name,
            pool_cls="threads",  # They only wait on actors. Forking after OpenMP has run deadlocks.
            concurrency=worker.slots,
            task_events=False,  # Flower turns them on.
            without_mingle=True,
            without_gossip=True,
        )

    def run(self) -> None:
        """Take messages until `drain` is called."""
        self._controller.start()

    def drain(self) -> None:
        """Have the running jobs checkpoint and go back to their queue. Then `run` returns."""
        self._attempts.draining.set()
        celery_state.should_stop = 0  # This is an exit status. None means to go on.

    def reconnect(self) -> None:
        """Make Celery connect anew.

        Its wait for a message has no timeout, so it would never notice a silent socket.
        """
        celery_consumer = self._controller.consumer
        old_connection = celery_consumer.connection

        def fail_unless_reconnected() -> None:
            if celery_consumer.connection is old_connection:
                raise redis.ConnectionError("Redis was out of reach")

        if old_connection:
            celery_consumer.call_soon(fail_unless_reconnected)

    def _handle(self, message: broker.Message) -> str:
        """Run the message's job, and return the outcome as Flower is to show it."""
        try:
            outcome = self._attempts.handle(message)
        except Outage:
            return "abandoned"  # The worker is stopping, and the job's lease will end.
        caption = f"{outcome.kind}: {outcome.detail}" if outcome.detail else outcome.kind
        if outcome.kind == "failed":
            raise JobFailed(caption)
        if outcome.kind == "unfit":
            time.sleep(UNFIT_SECONDS)
            broker.send(self._app, message, self._attempts.worker.pool)
        return caption
