"""The workers that are alive, as each describes itself."""

import json

from coord.backend.connection import Connection
from coord.boosters import CORE
from coord.schema import Amounts, BoosterName, Record, events


class Worker(Record):
    name: str
    pool: str
    host: str
    pid: int
    slots: int
    threads: int  # For a job that does not ask for a number.
    resources: Amounts
    cluster: list[Amounts] | None = None  # The nodes of the Ray cluster that it joined.
    boosters: list[BoosterName] = list(CORE)  # Those that it has, and its device runs.
    allow_code: bool = False
    versions: dict[str, str] = {}  # Of its boosters.
    memory: float | None = None  # The bytes that are left for a large table's bins.
    journal_format: int = events.FORMAT  # The newest that it reads.

    @property
    def is_outdated(self) -> bool:
        return self.journal_format < events.FORMAT

    @property
    def cores(self) -> int:
        return int(self.resources.get("CPU", 1))

    @property
    def has_gpu(self) -> bool:
        return bool(self.resources.get("GPU"))


class Roster:
    def __init__(self, connection: Connection) -> None:
        self._call = connection.call

    def announce(self, worker: Worker, lease: float) -> None:
        self._call("announce", worker.name, worker.model_dump_json(), lease)

    def leave(self, worker: Worker) -> None:
        self._call("leave", worker.name)

    def workers(self) -> list[Worker]:
        workers = []
        for text in self._call("workers"):
            description = json.loads(text)
            description.setdefault("journal_format", 0)  # It is too old to say, so it gets no job.
            workers.append(Worker.model_validate(description))
        return sorted(workers, key=lambda worker: (worker.pool, worker.name))
