"""Which workers are alive, and which of them can hold a study's jobs."""

import json
import math
from dataclasses import dataclass, replace
from typing import Literal

from coord.backend.connection import Connection
from coord.base import memory
from coord.boosters import CORE, installation, kind, row_bytes
from coord.errors import listed
from coord.schema import Amounts, BoosterName, Config, Record, events
from coord.schema.plan import (
    ACTORS,
    HPBANDSTER_POOL,
    Plan,
    Settings,
    TablePlan,
    TrainingPlan,
)

# In units of `DataPlan.size`. A job always gets a thread for each of the first, because few such
# jobs end in a study's time. It gets one for each of the second if they would idle.
SIZE_PER_THREAD = 50_000_000
SIZE_PER_SPARE_THREAD = 500_000
UNSTATED_FORMAT = 5  # Of a worker whose description is too old to say.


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


@dataclass(frozen=True)
class Need:
    """What one job asks of a worker."""

    actors: int
    each: Amounts  # For each actor.
    placement: str
    boosters: frozenset[BoosterName]  # Empty for a user's own code.
    size: int = 0  # Of the table.
    has_code: bool = False  # A booster's job that calls a user's metric.
    is_table_job: bool = False
    # Of a large table: what the job's rows take with room and without, if they come in batches.
    memory: tuple[float, float] | None = None
    may_spread: bool = False  # Over more actors, if one worker's memory is too small.

    @classmethod
    def of(
        cls, plan: Plan, settings: Settings, config: Config | None = None, rows: int = 0
    ) -> "Need":
        """The need of the job with `config`, or of the study's largest job.

        Where rows are the budget, it is for `rows`, or else for the smallest sample.
        """
        if isinstance(plan, TablePlan):
            return cls(1, {}, "pack", frozenset(), is_table_job=True)
        resources = settings.resources
        actors, counts = resources.actors, _actor_counts(plan)
        if config is not None:
            actors = config.get(ACTORS, actors)
        elif counts:
            actors = max(counts)
        each = {"CPU": resources.cpus or 0, "GPU": resources.gpus, **resources.custom}
        boosters, size = frozenset[BoosterName](), 0
        if isinstance(plan, TrainingPlan):
            boosters, size = frozenset(plan.training.boosters), plan.job_size
        each = {name: amount for name, amount in each.items() if amount}
        need = cls(actors, each, resources.placement, boosters, size, plan.runs_code)
        return need._for_rows(plan, rows) if isinstance(plan, TrainingPlan) else need

    def _for_rows(self, plan: TrainingPlan, rows: int) -> "Need":
        data = plan.training.data
        if not data.parts:
            return self
        rows = rows or (data.parts.sampled if plan.promotion == "rows" else data.rows)
        need = replace(self, size=self.size * rows // data.rows)
        if rows <= data.parts.sampled:
            return need
        held = rows * (1 + plan.refit * data.parts.sizes["valid"] / data.rows)
        roomy, tight = (held * row_bytes(plan.training, is_tight) for is_tight in (False, True))
        shares = all(kind(name).actors for name in self.boosters) and "GPU" not in self.each
        return replace(need, memory=(roomy, tight), may_spread=shares and self.actors == 1)

    def fitted(self, worker: Worker) -> "Need":
        """With an actor on as many nodes as its bins need. Each is taken to be like this one."""
        if not (self.may_spread and self.memory and worker.memory and worker.cluster):
            return self
        actors = min(len(worker.cluster), math.ceil(self.memory[1] / worker.memory))
        if actors < 2 or worker.resources.get("GPU"):
            return self
        cores = min(int(node.get("CPU", 0)) for node in worker.cluster)
        each = {"CPU": max(1, cores), **self.each}
        return replace(self, actors=actors, each=each, placement="strict_spread", may_spread=False)

    def share_of_memory(self, worker: Worker, is_tight: bool) -> float:
        """Of a machine like this worker's."""
        if not self.memory or not worker.memory:
            return 0
        is_spread = worker.cluster and "spread" in self.placement
        machines = min(self.actors, len(worker.cluster or ())) if is_spread else 1
        return self.memory[is_tight] / machines / worker.memory

    def on(self, worker: Worker) -> Amounts:
        """What each actor takes on this worker. A user's code takes only what it asks for."""
        has_gpu, cores = worker.resources.get("GPU"), int(worker.resources.get("CPU", 1))
        if self.is_table_job or (self.memory and self.actors == 1):  # It has the worker alone.
            return {"CPU": cores, **self.each}
        if not self.boosters:
            return self.each
        if self.actors == 1:
            wanted = 1 if has_gpu else max(1, self.size // SIZE_PER_THREAD)
            jobs = math.ceil(cores / wanted)  # They share out all of the cores.
            return {"CPU": max(worker.threads, cores // jobs), **self.each}
        return {"CPU": 1, **({"GPU": 1} if has_gpu else {}), **self.each}

    def spare_threads(self, worker: Worker, jobs: int | None) -> int:
        """The most threads to take if they are free, when the study runs only `jobs` at once."""
        if not jobs or self.actors > 1 or "CPU" in self.each or worker.resources.get("GPU"):
            return 0
        return min(int(worker.resources.get("CPU", 1)) // jobs, self.size // SIZE_PER_SPARE_THREAD)

    def capacity(self, worker: Worker) -> int:
        """How many such jobs the worker can run at once."""
        if (spread := self.fitted(worker)) is not self:
            return spread.capacity(worker)
        if not self.boosters <= set(worker.boosters) or self.share_of_memory(worker, True) > 1:
            return 0
        each = self.on(worker)
        nodes = worker.cluster if self.actors > 1 and worker.cluster else [worker.resources]
        fits = [
            min((int(node.get(k, 0) / v + 1e-9) for k, v in each.items()), default=worker.slots)
            for node in nodes
        ]
        if self.placement == "strict_spread" and sum(map(bool, fits)) < self.actors:
            return 0
        if self.placement == "strict_pack":
            return min(worker.slots, sum(fit // self.actors for fit in fits))
        return min(worker.slots, sum(fits) // self.actors)

    def is_allowed(self, worker: Worker) -> bool:
        if worker.is_outdated:
            return False
        return worker.allow_code or self.is_table_job or (bool(self.boosters) and not self.has_code)


def _actor_counts(plan: Plan) -> list[int]:
    """The values or the ends of the dimension `actors`, if the space has it."""
    if not isinstance(plan, TrainingPlan) or not (dimension := plan.space.get(ACTORS)):
        return []
    return dimension.values or [int(dimension.low or 1), int(dimension.high or 1)]


@dataclass(frozen=True)
class Obstacle:
    kind: Literal["no worker", "no permission", "too large"]
    message: str


def capacity(need: Need, pool: str, workers: list[Worker]) -> int:
    return sum(need.capacity(w) for w in workers if w.pool == pool and need.is_allowed(w))


def most_rows(plan: Plan, settings: Settings, workers: list[Worker]) -> float:
    """Of a large table, that one of these workers can train on."""
    if not isinstance(plan, TrainingPlan) or plan.promotion != "rows":
        return math.inf
    need = Need.of(plan, settings, None, rows := plan.training.data.rows)
    able = (one for one in workers if capacity(Need.of(plan, settings), settings.queue, [one]))
    least = min((need.fitted(one).share_of_memory(one, True) for one in able), default=0)
    return int(0.999 * rows / least) if least > 1 else math.inf


def obstacle(plan: Plan, settings: Settings, workers: list[Worker]) -> Obstacle | None:
    """Why no worker can run the study, if none can."""
    # One actor runs on the worker's own machine, where several may have a whole cluster.
    fewest = {ACTORS: min(counts)} if (counts := _actor_counts(plan)) else {}
    needs = (Need.of(plan, settings, config) for config in (None, {}, fewest))
    found = (_obstacle(need, settings.queue, workers) for need in needs)
    return next(filter(None, found), None)


def _obstacle(need: Need, pool: str, workers: list[Worker]) -> Obstacle | None:
    members = [worker for worker in workers if worker.pool == pool]
    if capacity(need, pool, members):
        return None
    if pool.startswith(HPBANDSTER_POOL):
        run_id = pool.removeprefix(HPBANDSTER_POOL)
        message = f"No HpBandSter worker has run id {run_id}. `coord info` shows the nameserver."
        return Obstacle("no worker", message)
    if not members:
        message = f"Pool {pool} has no worker. Start one with `coord worker --pool {pool}`."
        return Obstacle("no worker", message)
    if outdated := [worker.name for worker in members if worker.is_outdated]:
        message = f"Pool {pool} has workers of an earlier coord: {listed(outdated, 3)}."
        return Obstacle("no worker", f"{message} Upgrade them, and start them again.")
    if any(need.capacity(worker) for worker in members):
        message = f"No worker in pool {pool} may run code. Start one with --allow-code."
        return Obstacle("no permission", message)
    for name in sorted(need.boosters.difference(CORE, *(w.boosters for w in members))):
        fix = f"Run {installation(name)} where they run, and start them again"
        return Obstacle("too large", f"model: no worker in pool {pool} runs {name}. {fix}.")
    least = min(need.fitted(worker).share_of_memory(worker, True) for worker in members)
    if need.memory and least > 1:
        return Obstacle(
            "too large",
            f"data.train: a job on all its rows needs {memory.spelt(need.memory[1])} of memory, "
            f"{least:.1f} times what a worker in pool {pool} has. Use the algorithm auto, which "
            "trains on as many rows as fit; or XGBoost, a larger worker or a Ray cluster.",
        )
    largest = max(members, key=lambda worker: sum(worker.resources.values()))
    nodes = largest.cluster if need.actors > 1 and largest.cluster else [largest.resources]
    return Obstacle(
        "too large",
        f"resources: no worker in pool {pool} can hold {need.actors} actor(s) with "
        f"{describe(need.on(largest))} each ({need.placement}) for "
        f"{' and '.join(sorted(need.boosters)) or 'a trial'}. The largest has "
        f"{' + '.join(map(describe, nodes))} and runs {' and '.join(largest.boosters)}. "
        "Ask for less, or start a larger worker.",
    )


def mixed_versions(name: BoosterName, here: str | None, workers: list[Worker]) -> str | None:
    """A booster may misread, or refuse, what another version of it saved."""
    places = {here: "here"} if here else {}
    for worker in workers:
        if version := worker.versions.get(name):
            places.setdefault(version, f"on {worker.name}")
    if len(places) < 2:
        return None
    found = ", ".join(f"{version} {place}" for version, place in places.items())
    return f"{name} is {found}. One may misread another's models: install one version everywhere."


def describe(amounts: Amounts) -> str:
    return ", ".join(f"{amount:g} {name}" for name, amount in amounts.items() if amount)


class Roster:
    def __init__(self, connection: Connection) -> None:
        self._call = connection.call

    def announce(self, worker: Worker, lease: float) -> None:
        self._call("announce", worker.name, worker.model_dump_json(), lease)

    def leave(self, worker: Worker) -> None:
        self._call("leave", worker.name)

    def workers(self) -> list[Worker]:
        described = [json.loads(text) for text in self._call("workers")]
        found = [Worker(**{"journal_format": UNSTATED_FORMAT, **keys}) for keys in described]
        return sorted(found, key=lambda worker: (worker.pool, worker.name))
