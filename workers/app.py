"""The Celery worker that takes a pool's messages."""

import time
from typing import Any

import redis
from celery import Celery

from coord.backend import Outage, broker
from workers.attempts import Attempts

# A worker that cannot run a job must not pass it round the pool at full speed.
UNFIT_SECONDS = 0.05


class JobFailed(Exception):
    """Raised once the failure is journalled, so that Flower shows it as one."""


def controller(app: Celery, attempts: Attempts) -> Any:
    worker = attempts.worker
    app.set_default()  # Or the pool's threads would get Celery's own, which dials RabbitMQ.

    @app.task(name=broker.TASK, throws=(JobFailed,))
    def run(**fields: Any) -> str:
        message = broker.Message(**fields)
        try:
            kind, detail = attempts.handle(message)
        except Outage:
            return "abandoned"  # The worker is stopping, and the job's lease will end.
        shown = f"{kind}: {detail}" if detail else kind
        if kind == "unfit":
            time.sleep(UNFIT_SECONDS)
            broker.send(app, message, worker.pool)
        elif kind == "failed":
            raise JobFailed(shown)
        return shown

    app.amqp.queues.select([worker.pool])
    return app.WorkController(
        hostname=worker.name,
        pool_cls="threads",  # They only wait on actors. Forking after OpenMP has run deadlocks.
        concurrency=worker.slots,
        task_events=False,  # Flower turns them on.
        without_mingle=True,
        without_gossip=True,
    )


def reconnect(controller: Any) -> None:
    """Celery's wait for a message has no timeout, so it would never notice a silent socket."""
    consumer = controller.consumer
    in_use = consumer.connection

    def fail() -> None:
        if consumer.connection is in_use:  # Or it has noticed, and is on a new one.
            raise redis.ConnectionError("Redis was out of reach")

    if in_use:
        consumer.call_soon(fail)
