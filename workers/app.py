"""The Celery worker that takes a pool's messages."""

import time
from typing import Any

from celery import Celery, Task

from coord import broker
from coord.connection import Outage
from workers.attempts import Attempts

# A worker that cannot run a job must not pass it round the pool at full speed.
UNFIT_SECONDS = 0.05


def controller(app: Celery, attempts: Attempts, events: bool) -> Any:
    worker = attempts.worker

    @app.task(name=broker.TASK, bind=True)
    def run(task: Task, study: str, job: str, revision: int, **about: Any) -> str:
        """`about` holds the trial and budget, for Flower to show."""
        try:
            fate = attempts.handle(study, job, revision)
        except Outage:
            return "abandoned"  # The worker is stopping, and the job's lease will end.
        if fate == "unfit":
            time.sleep(UNFIT_SECONDS)
            task.apply_async(kwargs=task.request.kwargs, queue=worker.pool)
        return fate

    app.amqp.queues.select([worker.pool])
    app.amqp.queues.select_add(worker.pool)
    return app.WorkController(
        hostname=worker.name,
        pool_cls="threads",  # They only wait on actors. Forking after OpenMP has run deadlocks.
        concurrency=worker.slots,
        task_events=events,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=not events,
    )
