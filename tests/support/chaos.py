"""Break a real fleet at random while it runs studies, then check its books.

The seed fixes the order and timing of the faults. What each one hits depends on the machine.
"""

import random
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import redis

from coord.backend import broker, patiently
from coord.backend.journal import Replay
from coord.base import environment
from coord.schema import SelectionJob, TrainingPlan, events
from coord.schema.plan import FunctionPlan
from coord.state import StudyState, views
from coord.storage import checkpoints
from coordinator.scheduler import has_died_too_often
from tests.support import trials
from tests.support.proxy import Proxy
from tests.support.rig import Fleet, free_port, wait_for

LEASE = 3
DISK_MB = 400
POOLS = "cpu", "other"
FAULTS = (
    *("kill_worker", "kill_actor", "kill_coordinator", "kill_redis"),
    *("freeze_worker", "freeze_coordinator", "double_deliveries"),
    *("cut_file", "zero_file"),
)
# These need a proxy, a replica and a small disk, and take longer.
OUTAGES = "fill_disk", "silence_connections", "fail_over"
SHARING = "preempt", "cap_owner", "reserve_pool"


@dataclass
class Books:
    faults: Counter[str] = field(default_factory=Counter)
    damaged: Counter[str] = field(default_factory=Counter)  # Files, by suffix.
    jobs: int = 0
    retried: int = 0
    lost: int = 0  # Results that were seen and then changed or vanished, and jobs with no result.
    given_up: int = 0  # Jobs that the faults hit so often that they failed, as they should.
    doubled: int = 0
    stuck: int = 0
    orphans: int = 0
    died: int = 0  # Slots that nobody killed. Any other such death ends the run.

    @property
    def balance(self) -> bool:
        wrong = self.lost, self.doubled, self.stuck, self.orphans, self.died
        return self.jobs > 0 and not any(wrong)


class Chaos:
    faults: tuple[str, ...] = FAULTS

    def __init__(self, fleet: Fleet, seed: int) -> None:
        self.fleet = fleet
        self.rng = random.Random(seed)
        self.books = Books()
        trials.install(fleet.folder)
        self.redis = self._redis()
        self.coordinators = [fleet.coordinator(), fleet.coordinator()]
        self.workers = [self._worker(), self._worker()]
        self.studies: list[Replay] = []
        self.seen: dict[tuple[str, str], events.Finished] = {}
        self._files: dict[str, Path] = {}  # Each study's.
        self._killed_slots: set[int] = set()
        self._crashes = 0

    def _redis(self) -> subprocess.Popen[bytes]:
        return self.fleet.redis()

    def _worker(self) -> subprocess.Popen[bytes]:
        """Start one in either of two pools, so that a pool may lose its last worker."""
        return self.fleet.worker("--slots", 2, "--allow-code", "--pool", self.rng.choice(POOLS))

    def run(self, faults: int) -> Books:
        order = [self.faults[i % len(self.faults)] for i in range(faults)]
        self.rng.shuffle(order)
        pauses = [self.rng.uniform(0, 1) for _ in order]
        for fault, pause in zip(order, pauses, strict=True):
            time.sleep(pause)
            wait_for(self._keep_busy, "a running job")
            getattr(self, fault)()
            self.books.faults[fault] += 1
            self._count_deaths()
        for study in self.studies:
            try:
                self.books.stuck += self.fleet.ended(study).phase != "finished"
            except TimeoutError:
                self.books.stuck += 1
            self._audit(study.state.signature)
        self._count_deaths()
        # Ray names a slot that dies in a job. One that dies idle shows as a crash of its next job.
        logs = "".join(path.read_text() for path in self.fleet.logs.values())
        dead = set(map(int, re.findall(r"Worker PID: (\d+)", logs)))
        self.books.died = len(dead - self._killed_slots)
        self.books.died += max(0, self._crashes - len(self._killed_slots))
        self._count_orphans()
        return self.books

    def _count_deaths(self) -> None:
        """Fail if a process has ended. Whatever was killed on purpose has been replaced."""
        ended = [p for p in (*self.workers, *self.coordinators, self.redis) if p.poll() is not None]
        if ended:
            logs = "\n".join(self.fleet.log(process)[-2000:] for process in ended)
            raise AssertionError(f"Statuses {[process.returncode for process in ended]}:\n{logs}")

    def _keep_busy(self) -> bool:
        """Note the outcomes so far, and keep a function study and a booster study going.

        Return whether a job is running.
        """
        for study in self.studies:
            state = study.state if study.state.ended else study.catch_up(self.fleet.journal)
            for name, job in state.jobs.items():
                if job.outcome:
                    self.seen.setdefault((state.signature, name), job.outcome)
        seed = len(self.studies)
        if all(state.ended for state in self._states(FunctionPlan)):
            self._submit(trials.study("bohb", {"trials": 20}, seed, seconds=0.4))
        elif all(state.ended for state in self._states(TrainingPlan)):
            self._submit(self._booster_study(seed))
        return self._busy_worker() is not None

    def _states(self, kind: type) -> list[StudyState]:
        return [study.state for study in self.studies if isinstance(study.state.plan, kind)]

    def _booster_study(self, seed: int) -> dict[str, Any]:
        """Return a study of one model and a blend in turn."""
        if len(self._states(TrainingPlan)) % 2:
            data = {"train": "sklearn:breast_cancer", "folds": 3}
            return {"data": data, "search": {"seed": seed, "max_budget": 60}, "stop": {"trials": 5}}
        search = {"algorithm": "hyperband", "max_budget": 90, "seed": seed}
        return {"data": {"train": "sklearn:digits"}, "search": search, "stop": {"trials": 9}}

    def _submit(self, study: dict[str, Any]) -> None:
        file = self.fleet.write(study)
        replay = Replay(self.fleet.json("submit", file, "--detach")["study"])
        self.studies.append(replay)
        self._files[replay.catch_up(self.fleet.journal).signature] = file

    def _busy_worker(self) -> subprocess.Popen[bytes] | None:
        names = {job.worker for study in self.studies for job in study.state.running()}
        pids = {worker.pid for worker in self.fleet.roster.workers() if worker.name in names}
        return next((worker for worker in self.workers if worker.pid in pids), None)

    def _victim(self) -> subprocess.Popen[bytes]:
        self.workers.reverse()
        return wait_for(lambda: self._keep_busy() and self._busy_worker(), "a busy worker")

    def _leader(self) -> subprocess.Popen[bytes]:
        def is_leading(process: subprocess.Popen[bytes]) -> bool:
            log = self.fleet.log(process)
            return log.rfind("Leading.") > log.rfind("WARNING")

        return wait_for(lambda: next(filter(is_leading, self.coordinators), None), "a leader")

    def kill_worker(self) -> None:
        victim = self._victim()
        victim.kill()
        victim.wait()
        self.workers[self.workers.index(victim)] = self._worker()

    def kill_actor(self) -> None:
        def kill_one() -> bool:
            with suppress(psutil.Error):
                for process in psutil.Process(self._victim().pid).children(recursive=True):
                    if "ray::Slot" in " ".join(process.cmdline()):
                        self._killed_slots.add(process.pid)
                        process.kill()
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
        self.redis = self._redis()

    def freeze_worker(self) -> None:
        _freeze(self._victim())

    def freeze_coordinator(self) -> None:
        _freeze(self._leader())

    def preempt(self) -> None:
        study = trials.study("random", {"trials": 4}, len(self.studies), seconds=0.4)
        self._submit(study | {"resources": {"priority": "urgent", "owner": "other"}})

    def cap_owner(self) -> None:
        self._for_a_while(partial(self.fleet.roster.cap, environment.user()), 0)

    def reserve_pool(self) -> None:
        self._for_a_while(partial(self.fleet.roster.reserve, self.rng.choice(POOLS)), [])

    def _for_a_while(self, set_rule: Callable[[Any], None], value: Any) -> None:
        patiently(lambda: set_rule(value))
        time.sleep(1)
        patiently(lambda: set_rule(None))

    def double_deliveries(self) -> None:
        """Publish again the newest jobs, be they queued, running or done."""
        with broker.app(self.fleet.connection.url) as app:
            for state in [study.state for study in self.studies[-2:]]:
                for job in list(state.jobs.values())[-6:] * 2:
                    message = vars(broker.Message.about(state, job))
                    app.send_task(broker.TASK, kwargs=message, queue="cpu")

    def cut_file(self) -> None:
        self._damage(lambda content, kept: content[:kept])

    def zero_file(self) -> None:
        self._damage(lambda content, kept: content[:kept].ljust(len(content), b"\0"))

    def _damage(self, harm: Callable[[bytes, int], bytes]) -> None:
        """Harm any file of a study that still searches: data, model, predictions or features."""

        def harm_any() -> bool:
            self._keep_busy()
            for state in self._states(TrainingPlan):
                if not state.ended and not state.stopping and state.counts()["done"] > 1:
                    with suppress(OSError):  # The coordinator has just swept it away.
                        self._harm_a_file(state, harm)
                        return True
            return False

        wait_for(harm_any, "a file to damage", 200)

    def _harm_a_file(self, state: StudyState, harm: Callable[[bytes, int], bytes]) -> None:
        env = self.fleet.env
        store = Path(env.get("COORD_STORE") or Path(env["COORD_HOME"], "store"))
        of_jobs = (store / checkpoints.root(state.signature)).glob("*/[!.]*")
        train = store / state.plan.training.data.keys[1]
        path = self.rng.choice(sorted([*filter(Path.is_file, of_jobs), train]))
        content = path.read_bytes()
        with path.open("r+b") as file:
            file.write(harm(content, self.rng.randrange(len(content))))
            file.truncate()
        self.books.damaged[path.suffix] += 1
        if path == train:  # As the message of a job that waits for it says.
            self.fleet.run("submit", self._files[state.signature], "--detach")

    def _audit(self, signature: str) -> None:
        """Enter a study in the books, from a fresh read of its journal."""
        books = self.books
        recorded = [entry.event for entry in self.fleet.entries(signature)]
        self._crashes += sum(getattr(event, "cause", "") == "crashed" for event in recorded)
        outcomes = [event for event in recorded if isinstance(event, events.Finished)]
        queued = [event.job for event in recorded if isinstance(event, events.Queued)]
        by_job = {outcome.job: outcome for outcome in outcomes}
        books.jobs += len(queued)
        books.retried += sum(outcome.attempt > 1 for outcome in outcomes)
        books.doubled += len(outcomes) - len(by_job)
        trained = [
            (job.kind, str(job.config), job.budget, getattr(job, "fold", None))
            for job in queued
            if not isinstance(job, SelectionJob)
        ]
        books.doubled += len(trained) - len(set(trained))
        for (study, job), outcome in self.seen.items():
            if study == signature and by_job.get(job) != outcome:
                books.lost += 1

        state = Replay(signature).catch_up(self.fleet.journal)
        failed = [job for job in state.jobs.values() if not job.result]
        given_up = sum(map(has_died_too_often, failed))
        books.given_up += given_up
        books.lost += len(failed) - given_up
        if isinstance(state.plan, FunctionPlan):
            for row in views.rows(state):
                if row.value != trials.loss(row.config, row.budget):
                    books.lost += 1
        elif state.phase == "finished":
            self.fleet.run("info", signature)  # It fails if the best model is gone.

    def _count_orphans(self) -> None:
        for process in [*self.workers, *self.coordinators, self.redis]:
            process.terminate()
            process.wait(60)
        with suppress(TimeoutError):
            wait_for(lambda: not self.fleet.processes(), "all processes to end", 10)
        self.books.orphans = len(self.fleet.processes())


class Outages(Chaos):
    """The store and Redis are on a small disk. Redis is behind a proxy, and has a replica."""

    faults = *FAULTS, *OUTAGES, *SHARING

    def __init__(self, fleet: Fleet, seed: int, disk: Path, proxy: Proxy) -> None:
        self._disk = disk
        self._proxy = proxy
        self._replicas = 0
        self._folder = disk / "redis"
        fleet.env["COORD_STORE"] = str(disk / "store")
        fleet.env["COORD_REDIS_URL"] = f"redis://127.0.0.1:{proxy.port}/0"
        super().__init__(fleet, seed)

    def _redis(self) -> subprocess.Popen[bytes]:
        self._folder.mkdir(exist_ok=True)
        return self.fleet.redis(self._folder)

    def fill_disk(self) -> None:
        filler = self._disk / "filler"
        with suppress(OSError), filler.open("wb", 0) as file:
            for size in [2**20] * DISK_MB + [2**12] * 256:
                with suppress(OSError):
                    file.write(bytes(size))
        time.sleep(LEASE + 1.5)
        filler.unlink()
        if self.redis.poll() == 1:  # It exits sooner than answer for what it could not write.
            self.redis = self._redis()

    def silence_connections(self) -> None:
        self._proxy.silence()

    def fail_over(self) -> None:
        """Kill the primary, promote a replica, and point the proxy at that."""
        fleet = self.fleet
        primary = self.redis
        primary_port = fleet.port
        primary_folder = self._folder
        proxied_url = fleet.env["COORD_REDIS_URL"]
        fleet.connection.redis.config_set("repl-diskless-sync-delay", 0)

        self._replicas += 1
        self._folder = self._disk / f"redis-{self._replicas}"
        fleet.port = free_port()
        fleet.redis_options = ["--bind", "127.0.0.1", "--port", fleet.port]
        fleet.use(f"redis://127.0.0.1:{fleet.port}/0")
        fleet.env["COORD_REDIS_URL"] = proxied_url
        self.redis = self._redis()
        replica = fleet.connection.redis
        replica.replicaof("127.0.0.1", primary_port)

        def is_in_step() -> bool:
            with suppress(redis.RedisError):
                info = replica.info()
                return info["master_link_status"] == "up" and not info["aof_rewrite_in_progress"]
            return False

        wait_for(is_in_step, "the replica")
        time.sleep(self.rng.uniform(0.5, 1.5))
        primary.kill()
        primary.wait()
        replica.replicaof("NO", "ONE")
        self._proxy.target = fleet.port
        shutil.rmtree(primary_folder)


def _freeze(process: subprocess.Popen[bytes]) -> None:
    process.send_signal(signal.SIGSTOP)
    time.sleep(LEASE + 1.5)
    process.send_signal(signal.SIGCONT)


def run(folder: Path, faults: int, seed: int, disk: Path | None = None) -> Books:
    """Run that many faults. With a `disk` of DISK_MB, they include the outages."""
    with Fleet(folder, COORD_LEASE_SECONDS=str(LEASE), COORD_CHECKPOINT_SECONDS="0.5") as fleet:
        if not disk:
            return Chaos(fleet, seed).run(faults)
        with Proxy(fleet.port) as proxy:
            return Outages(fleet, seed, disk, proxy).run(faults)
