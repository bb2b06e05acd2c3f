"""What the workers can do for a study, or why they can do nothing."""

import math
from dataclasses import dataclass
from typing import Literal

from coord import boosters
from coord.backend.need import Need, actor_counts
from coord.backend.roster import Worker
from coord.base import memory
from coord.errors import listed
from coord.schema import Amounts, BoosterName, Config
from coord.schema.plan import ACTORS, HPBANDSTER_POOL, Plan, Settings, TrainingPlan

MOST_OF_MEMORY = 0.999  # So that rounding cannot make a job too large.


@dataclass(frozen=True)
class Obstacle:
    kind: Literal["no worker", "no permission", "too large"]
    message: str


def serving(settings: Settings, workers: list[Worker]) -> list[Worker]:
    """Return the workers of the pools that a study may use."""
    return [worker for worker in workers if worker.serves(settings)]


def able(need: Need, workers: list[Worker]) -> list[Worker]:
    """Return the workers that can run such a job."""
    return [worker for worker in workers if need.is_allowed(worker) and need.capacity(worker)]


def by_pool(workers: list[Worker]) -> dict[str, list[Worker]]:
    pools: dict[str, list[Worker]] = {}
    for worker in workers:
        pools.setdefault(worker.pool, []).append(worker)
    return pools


def lacking(plan: Plan, settings: Settings, workers: list[Worker]) -> frozenset[BoosterName]:
    """Return the plan's optional kinds that no pool has on all workers, or that need one actor."""
    if not isinstance(plan, TrainingPlan) or not plan.training.optional:
        return frozenset()
    need, optional = Need.of(plan, settings), frozenset(plan.training.optional)
    usable: set[BoosterName] = set()
    for members in by_pool(able(need, serving(settings, workers))).values():
        usable |= optional.intersection(*map(need.usable_boosters, members))
    if need.actors > 1:
        usable = {name for name in usable if boosters.kind(name).actors}
    return optional - usable


def most_rows(plan: Plan, settings: Settings, workers: list[Worker], config: Config) -> float:
    """Return the rows that a worker can train a configuration on, where rows are the budget."""
    if not isinstance(plan, TrainingPlan) or plan.promotion != "rows":
        return math.inf
    rows = plan.training.data.rows
    smallest, whole = Need.of(plan, settings), Need.of(plan, settings, config, rows)
    share = _least_share_of_memory(whole, able(smallest, serving(settings, workers)))
    return int(MOST_OF_MEMORY * rows / share) if share > 1 else math.inf


def obstacle(plan: Plan, settings: Settings, workers: list[Worker]) -> Obstacle | None:
    """Return why no worker can run the study, if none can."""
    configs: list[Config | None] = [None, {}]
    if actor_counts(plan):  # One actor runs on the worker's own machine, and several on any.
        configs.append({ACTORS: min(actor_counts(plan))})
    for config in configs:
        need = Need.of(plan, settings, config)
        if not able(need, serving(settings, workers)):
            # It is refused only if no pool that it waits for could yet bring the right worker.
            obstacles = [_why_not(need, settings, pool, workers) for pool in settings.home_pools]
            return min(obstacles, key=lambda obstacle: obstacle.kind == "too large")
    return None


def mixed_versions(name: BoosterName, here: str | None, workers: list[Worker]) -> str | None:
    """Return a warning if a booster's versions differ. It may misread what another one saved."""
    places = {here: "here"} if here else {}
    for worker in workers:
        if name in worker.versions:
            places.setdefault(worker.versions[name], f"on {worker.name}")
    if len(places) < 2:
        return None
    found = ", ".join(f"{version} {place}" for version, place in places.items())
    return f"{name} is {found}. One may misread another's models: install one version everywhere."


def describe(amounts: Amounts) -> str:
    return ", ".join(f"{amount:g} {name}" for name, amount in amounts.items() if amount)


def _why_not(need: Need, settings: Settings, pool: str, workers: list[Worker]) -> Obstacle:
    members = [worker for worker in workers if worker.pool == pool]
    if pool.startswith(HPBANDSTER_POOL):
        run_id = pool.removeprefix(HPBANDSTER_POOL)
        message = f"No HpBandSter worker has run id {run_id}. `coord info` shows the nameserver."
        return Obstacle("no worker", message)
    if not members:
        message = f"Pool {pool} has no worker. Start one with `coord worker --pool {pool}`."
        return Obstacle("no worker", message)
    if not members[0].serves(settings):
        owners = members[0].reserved_for or []
        if owners and settings.owner not in owners:
            message = f"Pool {pool} is reserved for {listed(owners, 3)}. Name another with --pool."
        else:
            message = f"Pool {pool} is reserved. To use it, add `--pool {pool}`."
        return Obstacle("no permission", message)
    outdated = [worker.name for worker in members if worker.is_outdated]
    if outdated:
        message = f"Pool {pool} has workers of an earlier coord: {listed(outdated, 3)}."
        return Obstacle("no worker", f"{message} Upgrade them, and start them again.")
    if any(need.capacity(worker) for worker in members):
        message = f"No worker in pool {pool} may run code. Start one with --allow-code."
        return Obstacle("no permission", message)
    return Obstacle("too large", _what_is_lacking(need, pool, members))


def _what_is_lacking(need: Need, pool: str, members: list[Worker]) -> str:
    installed = {name for worker in members for name in worker.boosters}
    missing = sorted(need.boosters.difference(boosters.CORE, installed))
    if missing:
        fix = f"Run {boosters.installation(missing[0])} where they run, and start them again"
        return f"model: no worker in pool {pool} runs {missing[0]}. {fix}."
    share = _least_share_of_memory(need, members)
    if need.memory and share > 1:
        return (
            f"data.train: a job on all its rows needs {memory.spelt(need.memory.tight)} of memory, "
            f"{share:.1f} times what a worker in pool {pool} has. Use the algorithm auto, which "
            "trains on as many rows as fit; or XGBoost, a larger worker or a Ray cluster."
        )
    largest = max(members, key=lambda worker: sum(worker.resources.values()))
    purpose = " and ".join(sorted(need.boosters)) or "a trial"
    nodes = " + ".join(describe(node) for node in need.nodes(largest))
    return (
        f"resources: no worker in pool {pool} can hold {need.actors} actor(s) with "
        f"{describe(need.on(largest))} each ({need.placement}) for {purpose}. The largest has "
        f"{nodes} and runs {' and '.join(need.usable_boosters(largest))}. "
        "Ask for less, or start a larger worker."
    )


def _least_share_of_memory(need: Need, workers: list[Worker]) -> float:
    shares = [need.fitted(worker).share_of_memory(worker, is_tight=True) for worker in workers]
    return min(shares, default=0)
