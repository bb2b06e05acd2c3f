"""A fleet that a team shares: fair shares, an urgent study, many workers and many studies."""

import argparse
import heapq
import json
import sys
import tempfile
import time
import urllib.request
from base64 import b64decode
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import psutil

from coord.backend import Worker, broker
from coord.client import resolve
from coord.schema import TrialResult, events
from coord.schema.events import BEAT_SECONDS
from tests.support import trials
from tests.support.rig import COORD, Fleet, free_port, wait_for

LEASE = 8
LOOPS, IDLE_SECONDS = 20, 0.01  # One loop would spend its time waiting for Redis's disk.


def _submit(fleet: Fleet, study: dict) -> str:
    """Journal a study of a function at once, which needs nothing in the store."""
    resolved = resolve(study)
    signature = resolved.plan.signature()
    fleet.journal.tell(signature, events.Submitted(plan=resolved.plan, settings=resolved.settings))
    return signature


def _cancel(fleet: Fleet) -> None:
    for study in fleet.journal.active():
        fleet.journal.tell(study, events.Ended(state="cancelled", reason="measured"))


def fairness(fleet: Fleet, options: argparse.Namespace) -> None:
    """One owner has ten studies with jobs of 1.5 s, and another has one with jobs of 0.3 s."""
    worker = fleet.worker("--slots", 4, "--allow-code")
    fleet.ready(worker)
    studies = []
    for seed, (owner, seconds) in enumerate([("many", 1.5)] * 10 + [("one", 0.3)]):
        study = trials.study("random", {"seconds": 9999}, seed, seconds=seconds)
        studies.append(fleet.detach(study | {"resources": {"owner": owner}}))

    def used() -> Counter[str]:
        by_owner, now = Counter[str](), fleet.connection.now()
        for replay in studies:
            state = replay.catch_up(fleet.journal)
            by_owner[state.settings.owner] += state.used(now).cpu_seconds
        return by_owner

    before = used()
    time.sleep(options.seconds)
    print("slot seconds:", {owner: round(own, 1) for owner, own in (used() - before).items()})
    _cancel(fleet)
    worker.terminate()
    worker.wait()


def urgency(fleet: Fleet, options: argparse.Namespace) -> None:
    """Time an urgent study's first job, in a pool that is full of boosters that never end."""
    worker = fleet.worker("--slots", 2)
    fleet.ready(worker)
    keys = {"data": {"train": "sklearn:digits"}, "model": "lightgbm"}
    endless = {"params": {"learning_rate": 1e-6}, "search": {"max_budget": 10**6}}
    slow = fleet.detach(keys | endless | {"stop": {"seconds": 9999}})
    waits = []
    for seed in range(5):
        fleet.until(slow, lambda state: len(state.running()) == 2)
        quick = {"search": {"algorithm": "none", "max_budget": 3, "seed": seed}}
        state = fleet.ended(fleet.detach(keys | quick | {"resources": {"priority": "urgent"}}))
        waits.append(round(min(job.started for job in state.jobs.values()) - state.submitted, 2))
    print("seconds from an urgent submit to its first job:", waits)
    _cancel(fleet)
    worker.terminate()
    worker.wait()


def churn(fleet: Fleet, options: argparse.Namespace) -> None:
    """Kill the only worker 20 s after each start, under a job that needs several such lives."""
    params = {"learning_rate": 1e-5, "max_depth": 2}
    keys = {"data": {"train": "sklearn:diabetes"}, "model": "lightgbm", "params": params}
    search = {"algorithm": "none", "max_budget": 10**7}
    study = fleet.detach(keys | {"search": search, "stop": {"seconds": 45}})
    killed = 0
    while not study.state.ended:
        worker, deadline = fleet.worker("--slots", 1), time.monotonic() + 20
        while time.monotonic() < deadline and not study.catch_up(fleet.journal).ended:
            time.sleep(0.5)
        worker.kill()
        worker.wait()
        killed += not study.state.ended
    state = study.state
    attempts = max(job.attempt for job in state.jobs.values())
    print(
        f"{killed} workers lost: {state.phase}, {len(state.failed())} failed, {attempts} attempts"
    )


class Crowd:
    """Workers of one slot in one loop. They make a real worker's calls, and each job takes 1 s."""

    def __init__(self, fleet: Fleet, numbers: range) -> None:
        self._fleet = fleet
        shape = {"pool": "cpu", "host": "", "pid": 0, "slots": 1, "threads": 1, "allow_code": True}
        self._idle = [Worker(name=f"w{n}", resources={"CPU": 1}, **shape) for n in numbers]
        self._due: list[tuple] = []
        self._order = count()
        for place, worker in enumerate(self._idle):
            self._later(place / len(numbers), self._announce, worker)

    def _later(self, seconds: float, *call: object) -> None:
        heapq.heappush(self._due, (time.monotonic() + seconds, next(self._order), *call))

    def run(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (now := time.monotonic()) < end:
            is_due = self._due[0][0] <= now
            if is_due:
                _, _, function, *arguments = heapq.heappop(self._due)
                function(*arguments)
            if not (self._idle and self._take()) and not is_due:
                time.sleep(min(IDLE_SECONDS, self._due[0][0] - now))

    def _announce(self, worker: Worker) -> None:
        self._fleet.roster.announce(worker, LEASE)
        self._later(1, self._announce, worker)

    def _take(self) -> bool:
        sent = self._fleet.connection.redis.rpop(broker.PREFIX + "cpu")
        if not sent:
            return False
        _, fields, _ = json.loads(b64decode(json.loads(sent)["body"]))
        journal, worker = self._fleet.journal, self._idle[-1]
        attempt = journal.claim(fields["study"], fields["job"], worker.name, LEASE, pool="cpu")
        if attempt:
            self._later(BEAT_SECONDS, journal.beat, attempt)
            self._later(1, self._finish, attempt, self._idle.pop())
        return True

    def _finish(self, attempt, worker: Worker) -> None:
        job = attempt.job
        result = TrialResult(value=trials.loss(job.config, job.budget))
        outcome = events.Finished(
            job=job.id, attempt=attempt.number, worker=worker.name, result=result
        )
        self._fleet.journal.finish(attempt, outcome)
        self._idle.append(worker)


def _run(crowds: list[Crowd], seconds: float) -> None:
    with ThreadPoolExecutor(len(crowds)) as threads:
        list(threads.map(lambda crowd: crowd.run(seconds), crowds))


def crowd(fleet: Fleet, options: argparse.Namespace) -> None:
    """Count the jobs that simulated workers end. All share the cores with Redis and the leader."""
    processes = {"crowd": psutil.Process()}
    processes |= {process.name(): process for process in fleet.processes()}
    for size in options.workers:
        crowds = [Crowd(fleet, range(first, size, LOOPS)) for first in range(LOOPS)]
        _run(crowds, 2)
        study = _submit(fleet, trials.study("random", {"seconds": 9999}, size))
        _run(crowds, 5)
        began = fleet.connection.now()
        for process in processes.values():
            process.cpu_percent()
        _run(crowds, 20)
        cpu = {name: round(process.cpu_percent()) for name, process in processes.items()}
        _cancel(fleet)
        ends = [one.at for one in fleet.entries(study) if isinstance(one.event, events.Finished)]
        busy = sum(began < end <= began + 20 for end in ends) / 20 / size
        print(f"{size} workers are {busy:.1%} busy. Percent of a core: {cpu}")
        fleet.connection.redis.delete("coord:workers", broker.PREFIX + "cpu")


def dashboard(fleet: Fleet, options: argparse.Namespace) -> None:
    """Time the pages with 1,000 studies, each a copy of one that has 200 jobs."""
    workers = Crowd(fleet, range(100))
    first = _submit(fleet, trials.study("random", {"trials": 200}, 1))
    workers.run(6)
    history = [(entry.at, entry.event) for entry in fleet.entries(first)]
    for number in range(1000):
        fleet.journal.restore(f"{number:016x}", history)
    port = free_port()
    process = fleet.spawn([COORD, "dashboard", "--port", port])
    wait_for(lambda: "dashboard is at" in fleet.log(process), "the dashboard")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for path in "", "", "?page=12", "?search=3e7", f"study-{first}", f"study-{first}":
        began = time.perf_counter()
        size = len(opener.open(f"http://127.0.0.1:{port}/{path}").read())
        print(f"/{path}: {time.perf_counter() - began:.2f} s, {size / 1000:.0f} kB")


PARTS = {
    "fairness": fairness,
    "urgency": urgency,
    "churn": churn,
    "crowd": crowd,
    "dashboard": dashboard,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--seconds", type=float, default=40, help="for fairness")
    parser.add_argument("--workers", type=int, nargs="+", default=[500, 450], help="for crowd")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet:
        trials.install(fleet.folder)
        sys.path.append(folder)
        fleet.redis()
        fleet.coordinator()
        wait_for(fleet.journal.has_leader, "the coordinator")
        for part in options.parts:
            PARTS[part](fleet, options)


if __name__ == "__main__":
    main()
