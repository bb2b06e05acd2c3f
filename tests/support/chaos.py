"""Break a real fleet at random while it runs studies, then check its books.

The seed fixes the order and timing of the faults. What each one hits depends on the machine.
"""

import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from coord.backend import broker
from coord.backend.journal import Replay
from coord.schema import events
from coord.state import views
from tests.support import trials
from tests.support.rig import Fleet, wait_for

LEASE = 3
FAULTS = (
    *("kill_worker", "kill_actor", "kill_coordinator", "kill_redis"),
    *("freeze_worker", "freeze_coordinator", "double_deliveries"),
)


@dataclass
class Books:
    faults: Counter[str] = field(default_factory=Counter)
    jobs: int = 0
    retried: int = 0
    lost: int = 0  # Results that were seen and then changed or vanished, and jobs with no result.
    doubled: int = 0
    stuck: int = 0
    orphans: int = 0

    @property
    def balance(self) -> bool:
        return self.jobs > 0 and not (self.lost or self.doubled or self.stuck or self.orphans)


class Chaos:
    def __init__(self, fleet: Fleet, seed: int) -> None:
        self.fleet, self.rng, self.books = fleet, random.Random(seed), Books()
        trials.install(fleet.folder)
        self.redis = fleet.redis()
        self.coordinators = [fleet.coordinator(), fleet.coordinator()]
        self.workers = [self._worker(), self._worker()]
        self.studies: list[Replay] = []
        self.seen: dict[tuple[str, str], events.Finished] = {}

    def _worker(self) -> subprocess.Popen[bytes]:
        return self.fleet.worker("--slots", 2, "--allow-code")

    def run(self, faults: int) -> Books:
        order = [FAULTS[i % len(FAULTS)] for i in range(faults)]
        self.rng.shuffle(order)
        for fault, pause in [(fault, self.rng.uniform(0, 1)) for fault in order]:
            time.sleep(pause)
            wait_for(self._is_busy, "a running job")
            getattr(self, fault)()
            self.books.faults[fault] += 1
        for study in self.studies:
            try:
                self.books.stuck += self.fleet.ended(study).phase != "finished"
            except TimeoutError:
                self.books.stuck += 1
            self._audit(study.state.signature)
        self._count_orphans()
        return self.books

    def _is_busy(self) -> bool:
        """Note the outcomes so far, and keep a function study and a booster study going."""
        live = []
        for study in self.studies:
            state = study.state if study.state.ended else study.catch_up(self.fleet.journal)
            for name, job in state.jobs.items():
                if job.outcome:
                    self.seen.setdefault((state.signature, name), job.outcome)
            live += [] if state.ended else [state]
        seed = len(self.studies)
        if not any(state.plan.function for state in live):
            study = trials.study("bohb", {"trials": 20}, seed, seconds=0.4)
            self.studies.append(self.fleet.detach(study))
        elif not any(state.plan.training for state in live):
            search = {"algorithm": "hyperband", "max_budget": 270, "seed": seed}
            study = {"data": {"train": "sklearn:digits"}, "search": search, "stop": {"trials": 9}}
            self.studies.append(self.fleet.detach(study))
        return self._busy_worker() is not None

    def _busy_worker(self) -> subprocess.Popen[bytes] | None:
        names = {job.worker for study in self.studies for job in study.state.running()}
        pids = {worker.pid for worker in self.fleet.roster.workers() if worker.name in names}
        return next((worker for worker in self.workers if worker.pid in pids), None)

    def _victim(self) -> subprocess.Popen[bytes]:
        self.workers.reverse()
        return wait_for(lambda: self._is_busy() and self._busy_worker(), "a busy worker")

    def _leader(self) -> subprocess.Popen[bytes]:
        def is_leading(process: subprocess.Popen[bytes]) -> bool:
            log = self.fleet.log(process)
            return log.rfind("Leading.") > log.rfind("WARNING")

        return wait_for(lambda: next(filter(is_leading, self.coordinators), None), "a leader")

    def kill_worker(self) -> None:
        victim = self._victim()
        victim.kill()
        victim.wait()
        self.workers = [self._worker() if w is victim else w for w in self.workers]

    def kill_actor(self) -> None:
        def kill_one() -> bool:
            with suppress(psutil.Error):
                below = psutil.Process(self._victim().pid).children(recursive=True)
                for actor in [p for p in below if "ray::Slot" in " ".join(p.cmdline())][:1]:
                    actor.kill()
                    return True
            return False

        wait_for(kill_one, "an actor")

    def kill_coordinator(self) -> None:
        victim = self._leader()
        victim.kill()
        victim.wait()
        self.coordinators.remove(victim)
        self.coordinators.append(self.fleet.coordinator())

    def kill_redis(self) -> None:
        self.redis.kill()
        self.redis.wait()
        self.redis = self.fleet.redis()

    def freeze_worker(self) -> None:
        _freeze(self._victim())

    def freeze_coordinator(self) -> None:
        _freeze(self._leader())

    def double_deliveries(self) -> None:
        """Publish again the newest jobs, be they queued, running or done."""
        with broker.app(self.fleet.connection.url) as app:
            for state in [study.state for study in self.studies[-2:]]:
                for job in list(state.jobs.values())[-6:] * 2:
                    message = vars(broker.Message.about(state, job))
                    app.send_task(broker.TASK, kwargs=message, queue="cpu")

    def _audit(self, signature: str) -> None:
        """Against a fresh read of the journal."""
        books, recorded = self.books, [entry.event for entry in self.fleet.entries(signature)]
        outcomes = [event for event in recorded if isinstance(event, events.Finished)]
        queued = [event.job for event in recorded if isinstance(event, events.Queued)]
        final = {outcome.job: outcome for outcome in outcomes}
        books.jobs += len(queued)
        books.retried += sum(outcome.attempt > 1 for outcome in outcomes)
        books.doubled += len(outcomes) - len(final)
        books.doubled += len(queued) - len({(str(j.config), j.budget, j.kind) for j in queued})
        books.lost += sum(final.get(j) != o for (s, j), o in self.seen.items() if s == signature)
        books.lost += sum(job.id not in final or not final[job.id].result for job in queued)
        state = Replay(signature).catch_up(self.fleet.journal)
        if state.plan.function:
            rows = views.rows(state)
            books.lost += sum(r["value"] != trials.loss(r["config"], r["budget"]) for r in rows)
        elif state.phase == "finished":
            self.fleet.run("info", signature)  # It fails if the best model is gone.

    def _count_orphans(self) -> None:
        for process in [*self.workers, *self.coordinators, self.redis]:
            process.terminate()
            process.wait(60)
        with suppress(TimeoutError):
            wait_for(lambda: not self.fleet.processes(), "all processes to end", 10)
        self.books.orphans = len(self.fleet.processes())


def _freeze(process: subprocess.Popen[bytes]) -> None:
    process.send_signal(signal.SIGSTOP)
    time.sleep(LEASE + 1.5)
    process.send_signal(signal.SIGCONT)


def run(folder: Path, faults: int, seed: int) -> Books:
    with Fleet(folder, COORD_LEASE_SECONDS=str(LEASE), COORD_CHECKPOINT_SECONDS="0.5") as fleet:
        return Chaos(fleet, seed).run(faults)
