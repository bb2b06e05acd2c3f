"""How many slots and jobs one coordinator keeps up with, on jobs that only sleep."""

import argparse
import random
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from coord.client import resolve
from coord.schema.jobs import TrialJob
from coord.schema.results import TrialResult
from coordinator.scheduler import Scheduler
from tests.support import trials
from tests.support.rig import Fleet
from tests.support.virtual import Simulation

NAP_SECONDS = 2


def busy_slots(fleet: Fleet, slots: int, seconds: float) -> None:
    worker = fleet.worker("--slots", slots, "--allow-code")
    fleet.ready(worker, 600)
    for algorithm in "auto", "bohb":
        study = trials.study(algorithm, {"seconds": seconds}, seconds=NAP_SECONDS)
        state = fleet.ended(fleet.detach(study))
        done = [job for job in state.search_jobs() if job.state == "done"]
        deadline = min(job.started for job in done) + seconds
        # Only the sleep counts, and only that part of it which falls in the study's time.
        overruns = [max(0, job.finished - deadline) for job in done]
        asleep = sum(max(0, NAP_SECONDS - overrun) for overrun in overruns)
        print(f"{algorithm}: {slots} slots are {asleep / slots / seconds:.1%} busy (target 90%)")
    worker.terminate()
    worker.wait()


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def instant_jobs(fleet: Fleet, coordinator: psutil.Process, slots: int, count: int) -> None:
    fleet.ready(fleet.worker("--slots", slots, "--allow-code"), 600)
    fleet.ended(fleet.detach(trials.study("random", {"trials": 10 * slots}, seed=1)))
    for algorithm in "random", "auto":
        study = fleet.detach(trials.study(algorithm, {"trials": count}))
        signature = study.state.signature
        cpu_before = _cpu_seconds(coordinator)
        while signature in fleet.journal.active():  # Following it would take CPU from the fleet.
            time.sleep(0.5)
        cpu = _cpu_seconds(coordinator) - cpu_before
        ends = sorted(job.finished for job in fleet.ended(study).search_jobs())
        tenth = count // 10
        early = ends[tenth] - ends[0]
        late = ends[count - 1] - ends[count - 1 - tenth]
        began = time.perf_counter()
        scheduler = Scheduler(signature)
        for entry in fleet.entries(signature):
            scheduler.apply(entry.at, entry.event)
        print(
            f"{algorithm}: {len(ends) / (ends[-1] - ends[0]):.0f} jobs a second (target 200), "
            f"{1000 * cpu / len(ends):.2f} ms of coordinator CPU each; a job near the "
            f"{count:,}th costs {late / early:.2f} times one of the first {tenth:,} (target 1.5); "
            f"replay of {len(ends):,} jobs: {time.perf_counter() - began:.1f} s (target 5)"
        )


def _virtual_job(rng: random.Random, job: TrialJob) -> tuple[float, TrialResult]:
    new_budget = job.budget - (job.parent.budget if job.parent else 0)
    seconds = 5 * new_budget * rng.lognormvariate(0, 0.5)
    return seconds, TrialResult(value=trials.loss(job.config, job.budget))


def virtual_slots(slots: int) -> None:
    for algorithm in "auto", "bohb":
        resolved = resolve(trials.study(algorithm, {"seconds": 1000}))
        simulation = Simulation(slots, partial(_virtual_job, random.Random(0)), tick=0.2)
        simulation.submit(resolved.plan, resolved.settings)
        simulation.run(until=300)
        busy = simulation.busy_seconds / slots / simulation.now
        print(f"{algorithm}: {slots:,} virtual slots are {busy:.1%} busy (target 95%)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["busy", "instant", "virtual"])
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--instant-slots", type=int, default=8)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet:
        trials.install(fleet.folder)
        fleet.redis()
        coordinator = psutil.Process(fleet.coordinator().pid)
        if "busy" in options.parts:
            busy_slots(fleet, 64, 40)
        if "instant" in options.parts:
            instant_jobs(fleet, coordinator, options.instant_slots, options.jobs)
    if "virtual" in options.parts:
        virtual_slots(1000)


if __name__ == "__main__":
    main()
