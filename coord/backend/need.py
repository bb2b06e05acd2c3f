"""What one job asks of a worker, and how many such jobs a worker can hold."""

import math
from dataclasses import dataclass, replace

from coord.backend.roster import Worker
from coord.boosters import kind, row_bytes
from coord.schema import Amounts, BoosterName, Config
from coord.schema.plan import ACTORS, Plan, Settings, TablePlan, TrainingPlan

# In units of `DataPlan.size`. A job always gets a thread for each of the first, because few such
# jobs end in a study's time. It gets one for each of the second if they would idle.
SIZE_PER_THREAD = 50_000_000
SIZE_PER_SPARE_THREAD = 500_000


@dataclass(frozen=True)
class BinBytes:
    """What the bins take, of rows that come in batches."""

    roomy: float
    tight: float  # In their smallest form.


@dataclass(frozen=True)
class Need:
    actors: int
    each: Amounts  # For each actor.
    placement: str
    boosters: frozenset[BoosterName]  # Empty for a user's own code.
    size: int = 0  # Of the rows that it trains on.
    has_code: bool = False  # It calls a user's function, command or metric.
    is_table_job: bool = False
    memory: BinBytes | None = None
    may_spread: bool = False  # Over more actors, if one worker's memory is too small.

    @classmethod
    def of(
        cls, plan: Plan, settings: Settings, config: Config | None = None, rows: int = 0
    ) -> "Need":
        """Return the need of the job with `config`, or of the study's job with the most actors.

        Where rows are the budget, it is for `rows`, or else for the smallest sample.
        """
        if isinstance(plan, TablePlan):
            return cls(1, {}, "pack", frozenset(), is_table_job=True)
        resources = settings.resources
        if config is None:
            actors = max(actor_counts(plan), default=resources.actors)
        else:
            actors = config.get(ACTORS, resources.actors)
        asked = {"CPU": resources.cpus, "GPU": resources.gpus, **resources.custom}
        each = {name: amount for name, amount in asked.items() if amount}
        need = cls(actors, each, resources.placement, frozenset(), has_code=plan.runs_code)
        if not isinstance(plan, TrainingPlan):
            return need
        return need._for_training(plan, config or {}, rows)

    def _for_training(self, plan: TrainingPlan, config: Config, rows: int) -> "Need":
        data = plan.training.data
        if not rows:
            rows = data.sample_rows if plan.promotion == "rows" else data.rows
        names = frozenset({*plan.needed_boosters, plan.training.choose(config)[0]})
        need = replace(self, boosters=names, size=plan.job_size * rows // data.rows)
        if not data.parts or rows <= data.sample_rows:
            return need
        binned_rows: float = rows
        if plan.refit:  # It also trains on as large a share of the validation set.
            binned_rows += rows * data.parts.sizes["valid"] / data.rows
        memory = BinBytes(
            roomy=binned_rows * row_bytes(plan.training, config, is_tight=False),
            tight=binned_rows * row_bytes(plan.training, config, is_tight=True),
        )
        can_share = all(kind(name).actors for name in names) and "GPU" not in self.each
        return replace(need, memory=memory, may_spread=can_share and self.actors == 1)

    def fitted(self, worker: Worker) -> "Need":
        """Return it with an actor on as many nodes as its bins need, if they are like this one."""
        if not (self.may_spread and self.memory and worker.memory and worker.cluster):
            return self
        actors = min(len(worker.cluster), math.ceil(self.memory.tight / worker.memory))
        if actors < 2 or worker.has_gpu:
            return self
        cores = min(int(node.get("CPU", 0)) for node in worker.cluster)
        each = {"CPU": max(1, cores), **self.each}
        return replace(self, actors=actors, each=each, placement="strict_spread", may_spread=False)

    def share_of_memory(self, worker: Worker, is_tight: bool) -> float:
        """Return the share that its bins take of a machine like this worker's."""
        if not self.memory or not worker.memory:
            return 0
        machines = 1
        if worker.cluster and "spread" in self.placement:
            machines = min(self.actors, len(worker.cluster))
        size = self.memory.tight if is_tight else self.memory.roomy
        return size / machines / worker.memory

    def on(self, worker: Worker) -> Amounts:
        """Return what each actor takes on this worker. A user's code takes what it asks for."""
        has_worker_alone = self.is_table_job or (self.memory and self.actors == 1)
        if has_worker_alone:
            return {"CPU": worker.cores, **self.each}
        if not self.boosters:
            return self.each
        if self.actors > 1:
            least: Amounts = {"CPU": 1, "GPU": 1} if self._shares_gpus_of(worker) else {"CPU": 1}
            return least | self.each
        wanted_threads = 1 if worker.has_gpu else max(1, self.size // SIZE_PER_THREAD)
        jobs = math.ceil(worker.cores / wanted_threads)  # They share out all of the cores.
        return {"CPU": max(worker.threads, worker.cores // jobs), **self.each}

    def spare_threads(self, worker: Worker, jobs: int | None) -> int:
        """Return the most threads to take if they are free, where only `jobs` run at once."""
        if not jobs or self.actors > 1 or "CPU" in self.each or worker.has_gpu:
            return 0
        return min(worker.cores // jobs, self.size // SIZE_PER_SPARE_THREAD)

    def nodes(self, worker: Worker) -> list[Amounts]:
        """Return the machines that its actors may run on."""
        return worker.cluster if self.actors > 1 and worker.cluster else [worker.resources]

    def capacity(self, worker: Worker) -> int:
        """Return how many such jobs the worker can run at once."""
        spread = self.fitted(worker)
        if spread is not self:
            return spread.capacity(worker)
        lacks_booster = not self.boosters <= set(self.usable_boosters(worker))
        if lacks_booster or self.share_of_memory(worker, is_tight=True) > 1:
            return 0
        places = [self._actors_on(node, worker) for node in self.nodes(worker)]
        if self.placement == "strict_pack":
            return min(worker.slots, sum(count // self.actors for count in places))
        nodes_with_room = sum(count > 0 for count in places)
        if self.placement == "strict_spread" and nodes_with_room < self.actors:
            return 0
        return min(worker.slots, sum(places) // self.actors)

    def usable_boosters(self, worker: Worker) -> list[BoosterName]:
        """Return those that a worker has. A job that asks for a GPU needs one that uses it."""
        return worker.on_gpu if "GPU" in self.each else worker.boosters

    def is_allowed(self, worker: Worker) -> bool:
        if worker.is_outdated:
            return False
        return worker.allow_code or self.is_table_job or (bool(self.boosters) and not self.has_code)

    def _shares_gpus_of(self, worker: Worker) -> bool:
        """Say whether its several actors would each train on a GPU."""
        ways = [kind(name).actors for name in self.boosters]
        return self.boosters <= set(worker.on_gpu) and all(way and way.on_gpus for way in ways)

    def _actors_on(self, node: Amounts, worker: Worker) -> int:
        each = self.on(worker)
        fitting = [int(node.get(name, 0) / amount + 1e-9) for name, amount in each.items()]
        return min(fitting, default=worker.slots)


def actor_counts(plan: Plan) -> list[int]:
    """Return the values or the ends of the dimension `actors`, if the space has it."""
    dimension = plan.space.get(ACTORS) if isinstance(plan, TrainingPlan) else None
    if not dimension:
        return []
    return dimension.values or [int(dimension.low or 1), int(dimension.high or 1)]
