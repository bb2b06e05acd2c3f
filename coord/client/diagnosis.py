"""The checks behind `coord doctor`."""

import shutil
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from coord import boosters
from coord.backend import Outage, Replay, fleet
from coord.base import environment
from coord.errors import CoordError, redacted
from coord.local import gpu_check, redis_binary
from coord.local.link import Link
from coord.schema import BOOSTERS, BoosterName
from coord.storage import Store

LOW_DISK_GB = 1


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "warn", "FAIL"]
    subject: str
    detail: str


def examine() -> Iterator[Finding]:
    """Check the boosters, the machine, the store, Redis and the services."""
    yield from map(_booster, BOOSTERS)
    yield Finding("ok", "cores", f"{environment.usable_cores()} usable")
    yield _store()
    if not environment.redis_url() and not redis_binary.find():
        yield Finding("warn", "redis", "Not installed. The first `coord submit` installs it.")
        return
    try:
        with Link() as link:
            yield from _redis(link)
            yield from _services(link)
    except CoordError as error:
        yield Finding("FAIL", "redis", str(error))


def examine_gpu() -> Iterator[Finding]:
    """Try each booster on the GPU. As for a GPU worker, one that trains there is enough."""
    if not shutil.which("nvidia-smi"):
        yield Finding("FAIL", "gpu", "nvidia-smi is not on PATH. Install NVIDIA's driver.")
        return
    outcomes = {name: _try_gpu(name) for name in boosters.installed() if boosters.kind(name).gpu}
    none_trained = all(isinstance(outcome, str) for outcome in outcomes.values())
    for name, outcome in outcomes.items():
        if isinstance(outcome, Finding):
            yield outcome
            continue
        gpu = boosters.kind(name).gpu
        assert gpu
        detail = f"{outcome.rstrip('.')}. {gpu.installation}"
        yield Finding("FAIL" if none_trained else "warn", name, detail)


def _try_gpu(name: BoosterName) -> Finding | str:
    """Return what a fit on the GPU showed, or else the reason why there was none."""
    if name not in gpu_check.TRAINERS:  # It cannot be compared with a fit on the CPU.
        probe = boosters.probe_gpu(name)
        if isinstance(probe, str):
            return probe
        return Finding("ok", name, "A short fit ran on the GPU.")
    comparison = gpu_check.compare(name)
    if isinstance(comparison, str):
        return comparison
    return Finding("ok" if comparison.agrees else "FAIL", name, str(comparison))


def _booster(name: BoosterName) -> Finding:
    if name not in boosters.installed():
        detail = f"Not installed. To use it, run {boosters.installation(name)}."
        return Finding("FAIL" if name in boosters.CORE else "ok", name, detail)
    try:
        return Finding("ok", name, boosters.import_library(name))
    except Exception as error:  # A missing OpenMP shows as OSError or as the booster's own kind.
        return Finding("FAIL", name, f"{error}. It may lack OpenMP. {boosters.openmp.fix()}")


def _store() -> Finding:
    key = f"doctor-{uuid.uuid4().hex}"
    try:
        store = Store(environment.store_url())
        store.write(key, b"coord")
        store.read(key)
        store.remove(key)
    except CoordError as error:
        return Finding("FAIL", "store", str(error))
    if not store.is_local:
        return Finding("ok", "store", store.name)
    free_gb = shutil.disk_usage(store.path(key).removesuffix(key)).free / 1e9
    detail = f"{store.name}, {free_gb:.1f} GB free"
    return Finding("warn" if free_gb < LOW_DISK_GB else "ok", "store", detail)


def _redis(link: Link) -> Iterator[Finding]:
    where = "the local stack's" if link.stack else redacted(link.connection.url)
    with link.connection.explained() as redis:
        info = redis.info()
    yield Finding("ok", "redis", f"{where}, version {info['redis_version']}")
    config = {}
    with suppress(Outage), link.connection.explained() as redis:  # Hosted ones may refuse CONFIG.
        config = redis.config_get("appendfsync")
    if not info.get("aof_enabled") or config.get("appendfsync", "always") != "always":
        fix = "Start it with `--appendonly yes --appendfsync always`."
        yield Finding("warn", "redis", f"It can lose results if it is killed. {fix}")
    if info.get("maxmemory") and info.get("maxmemory_policy", "").startswith("allkeys"):
        yield Finding("warn", "redis", "It may evict journals. Set maxmemory-policy to noeviction.")


def _services(link: Link) -> Iterator[Finding]:
    workers = link.roster.workers()
    has_coordinator = link.journal.has_leader()
    if link.stack and not has_coordinator:
        yield Finding("ok", "services", "Not running. `coord submit` starts them.")
        return
    if has_coordinator:
        yield Finding("ok", "coordinator", "leading")
    else:
        yield Finding("FAIL", "coordinator", "None is running. Start `coord coordinator`.")
    if not workers:
        yield Finding("FAIL", "workers", "None is running. Start `coord worker`.")
    for pool, count in Counter(worker.pool for worker in workers).items():
        slots = sum(worker.slots for worker in workers if worker.pool == pool)
        yield Finding("ok", f"pool {pool}", f"{count} worker(s), {slots} slot(s)")
    for name in BOOSTERS:
        mixed = fleet.mixed_versions(name, boosters.versions().get(name), workers)
        if mixed:
            yield Finding("warn", "versions", mixed)
    for study in sorted(link.journal.active()):
        state = Replay(study).catch_up(link.journal)
        obstacle = fleet.obstacle(state.plan, state.settings, workers)
        if state.store_problem:
            yield Finding("warn", f"study {study}", state.store_problem)
        elif obstacle:
            yield Finding("warn", f"study {study}", obstacle.message)
