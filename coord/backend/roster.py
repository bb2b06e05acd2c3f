"""The workers that are alive, as each describes itself, and the operator's rules for them."""

import json

from coord.backend.connection import Connection
from coord.boosters import CORE
from coord.schema import Amounts, BoosterName, Record, Settings, events


class Worker(Record):
    name: str
    pool: str
    host: str
    pid: int
    slots: int
    threads: int  # For a job that does not ask for a number.
    resources: Amounts
    cluster: list[Amounts] | None = None  # The nodes of the Ray cluster that it joined.
    boosters: list[BoosterName] = list(CORE)
    on_gpu: list[BoosterName] = []  # Those that train on its GPU. The others use its cores.
    allow_code: bool = False
    versions: dict[str, str] = {}  # Of its boosters.
    memory: float | None = None  # The bytes that are left for a large table's bins.
    journal_format: int = events.FORMAT  # The newest that it reads.
    reserved_for: list[str] | None = None  # If its pool is reserved. The roster fills it in.

    def serves(self, settings: Settings) -> bool:
        return settings.may_use(self.pool, self.reserved_for)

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
        self._connection = connection
        self._call = connection.call

    def announce(self, worker: Worker, lease: float) -> None:
        self._call("announce", worker.name, worker.model_dump_json(), lease)

    def leave(self, worker: Worker) -> None:
        self._call("leave", worker.name)

    def workers(self) -> list[Worker]:
        workers, reservations = [], self.reservations()
        for text in self._call("workers"):
            description = json.loads(text)
            description.setdefault("journal_format", 0)  # It is too old to say, so it gets no job.
            description["reserved_for"] = reservations.get(description["pool"])
            workers.append(Worker.model_validate(description))
        return sorted(workers, key=lambda worker: (worker.pool, worker.name))

    def quotas(self) -> dict[str, int]:
        """Return the most slots that each owner with a cap may hold."""
        with self._connection.explained() as redis:
            return {owner: int(slots) for owner, slots in redis.hgetall("coord:quotas").items()}

    def cap(self, owner: str, slots: int | None) -> None:
        self._call("rule", "quotas", owner, "" if slots is None else slots)

    def reservations(self) -> dict[str, list[str]]:
        """Return the owners who may name each reserved pool. With none, anyone may."""
        with self._connection.explained() as redis:
            stored = redis.hgetall("coord:reserved")
        return {pool: json.loads(owners) for pool, owners in stored.items()}

    def reserve(self, pool: str, owners: list[str] | None) -> None:
        self._call("rule", "reserved", pool, "" if owners is None else json.dumps(owners))
