"""The Celery app that the coordinator, the workers and Flower share."""

import os
import ssl
import uuid
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from celery import Celery
from redis.connection import parse_url

from coord.backend.connection import TIMEOUTS, Connection
from coord.schema import ACTORS, MODEL, Config, SelectionJob, TrainingPlan, events, recipes
from coord.schema.jobs import is_of_final_stage
from coord.state import StudyState
from coord.state.jobs import AnyJobState

TASK = "coord.job"
PREFIX = "coord:celery:"


@dataclass(frozen=True)
class Message:
    """Enough to show a job in Flower and find it a slot. What to run comes with the claim."""

    study: str
    trial: int | None
    budget: int
    job: str
    revision: int
    actors: int | None  # If its configuration says.
    crashes: int
    rows: int = 0  # Where they are the budget.
    at_once: int | None = None  # The most jobs that its study runs beside each other, if known.
    model: str | None = None  # If its configuration says.
    features: Config = field(default_factory=dict)  # Those of its configuration, which take memory.
    # A worker of an earlier release fails on this key, and so claims no job that it would misread.
    journal_format: int = events.FORMAT

    @property
    def caption(self) -> str:
        what = self.job if self.trial is None else f"trial {self.trial}, budget {self.budget}"
        return f"{self.study} {what}"

    @property
    def config(self) -> Config:
        """The part of its configuration that decides which worker can run it."""
        known = {ACTORS: self.actors, MODEL: self.model}
        return {name: value for name, value in known.items() if value} | self.features

    @classmethod
    def about(cls, state: StudyState, queued: AnyJobState) -> "Message":
        job, plan = queued.job, state.plan
        at_once = state.settings.max_parallel
        if is_of_final_stage(job.id):
            at_once = sum(is_of_final_stage(name) for name in state.open)
        config: Config = {}
        if isinstance(job, SelectionJob):  # It trains nothing, unless a model is lost.
            budget = plan.search.max_budget
            rows = state.training_plan.training.data.sample_rows
        else:
            budget, rows = job.budget, job.rows
            config = job.config if isinstance(plan, TrainingPlan) else {}
        return cls(
            study=state.signature,
            trial=job.trial,
            budget=budget,
            job=job.id,
            revision=state.revision,
            actors=config.get(ACTORS),
            crashes=queued.crashes,
            rows=rows,
            at_once=at_once,
            model=config.get(MODEL),
            features={name: config[name] for name in config if name.startswith(recipes.PREFIX)},
        )


def app(url: str) -> Celery:
    # Celery prefers these to its configuration, and a user's own app may have set them.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    celery = Celery("coord", set_as_current=False, fixups=[])
    celery.conf.update(
        **_address(url),
        accept_content=["json"],
        task_serializer="json",
        result_serializer="json",
        task_ignore_result=True,  # Outcomes go to the journal.
        task_acks_late=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "global_keyprefix": PREFIX,
            # With it, Celery delivers a long job again after a timeout, and holds a dead worker's
            # message until then. Leases and the coordinator's dispatcher do that work.
            "ack_emulation": False,
            **TIMEOUTS,
        },
    )
    return celery


def send(celery: Celery, message: Message, pool: str, producer: Any = None) -> None:
    """The task's id names its study and its job, for `coord info` and `coord logs`."""
    celery.send_task(
        TASK,
        kwargs=vars(message),
        argsrepr=message.caption,
        kwargsrepr=repr(vars(message)),  # Celery's own takes a third of the time to send.
        task_id=f"{message.study}-{message.job}-{uuid.uuid4().hex[:6]}",
        queue=pool,
        producer=producer,
        ignore_result=True,
    )


def waiting(connection: Connection, pool: str) -> int:
    """Return how many messages a pool's queue holds."""
    with connection.explained() as redis:
        return int(redis.llen(PREFIX + pool))


def _address(url: str) -> dict[str, Any]:
    """The URL as Celery spells it, with a password only where Celery knows to mask it."""
    parts = parse_url(url)
    user, password = (quote(parts.get(key) or "", safe="") for key in ("username", "password"))
    login = f"{user}:{password}@" if user or password else ""
    database = parts.get("db", 0)
    if "path" in parts:
        return {"broker_url": f"redis+socket://{login}{parts['path']}?virtual_host={database}"}
    host = parts.get("host", "localhost")
    host = f"[{host}]" if ":" in host else host
    port = parts.get("port", 6379)
    address: dict[str, Any] = {"broker_url": f"redis://{login}{host}:{port}/{database}"}
    if url.startswith("rediss:"):
        # Left to itself, Celery does not check the server's certificate.
        options = {key: value for key, value in parts.items() if key.startswith("ssl_")}
        address["broker_use_ssl"] = {"ssl_cert_reqs": ssl.CERT_REQUIRED, **options}
    return address
