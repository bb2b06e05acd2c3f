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
from pathlib import Path
from typing import Any

import psutil
import redis

from coord.backend import broker
from coord.backend.journal import Replay
from coord.schema import events
from coord.state import views
from coord.storage import checkpoints
from coordinator.scheduler import MOST_CRASHES
from tests.support import trials
from tests.support.proxy import Proxy
from tests.support.rig import Fleet, free_port, wait_for

LEASE, DISK_MB = 3, 400
FAULTS = (
    *("kill_worker", "kill_actor", "kill_coordinator", "kill_redis"),
    *("freeze_worker", "freeze_coordinator", "double_deliveries"),
    *("cut_file", "zero_file"),
)
# These need a proxy, a replica and a small disk, and take longer.
OUTAGES = "fill_disk", "silence_connections", "fail_over"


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
        self.fleet, self.rng, self.books = fleet, random.Random(seed), Books()
        trials.install(fleet.folder)
        self.redis = self._redis()
        self.coordinators = [fleet.coordinator(), fleet.coordinator()]
        self.workers = [self._worker(), self._worker()]
        self.studies: list[Replay] = []
        self.seen: dict[tuple[str, str], events.Finished] = {}
        self._files: dict[str, Path] = {}  # Each study's.
        self._killed_slots, self._crashes = set[int](), 0

    def _redis(self) -> subprocess.Popen[bytes]:
        return self.fleet.redis()

    def _worker(self) -> subprocess.Popen[bytes]:
        return self.fleet.worker("--slots", 2, "--allow-code")

    def run(self, faults: int) -> Books:
        order = [self.faults[i % len(self.faults)] for i in range(faults)]
        self.rng.shuffle(order)
        for fault, pause in [(fault, self.rng.uniform(0, 1)) for fault in order]:
            time.sleep(pause)
            wait_for(self._is_busy, "a running job")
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
        """Whatever was killed on purpose has been replaced."""
        ended = [p for p in (*self.workers, *self.coordinators, self.redis) if p.poll() is not None]
        if ended:
            logs = "\n".join(self.fleet.log(process)[-2000:] for process in ended)
            raise AssertionError(f"Statuses {[one.returncode for one in ended]}:\n{logs}")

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
            self._submit(study)
        elif not any(state.plan.training for state in live):
            search = {"algorithm": "hyperband", "max_budget": 270, "seed": seed}
            study = {"data": {"train": "sklearn:digits"}, "search": search, "stop": {"trials": 9}}
            if sum(bool(one.state.plan.training) for one in self.studies) % 2:  # A blend.
                study |= {"data": {"train": "sklearn:breast_cancer"}, "search": {"seed": seed}}
            self._submit(study)
        return self._busy_worker() is not None

    def _submit(self, study: dict[str, Any]) -> None:
        file = self.fleet.write(study)
        self.studies.append(replay := Replay(self.fleet.json("submit", file, "--detach")["study"]))
        self._files[replay.catch_up(self.fleet.journal).signature] = file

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
                    self._killed_slots.add(actor.pid)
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
        self.redis = self._redis()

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

    def cut_file(self) -> None:
        self._damage(lambda content, at: content[:at])

    def zero_file(self) -> None:
        self._damage(lambda content, at: content[:at].ljust(len(content), b"\0"))

    def _damage(self, harm: Callable[[bytes, int], bytes]) -> None:
        """Any file of a study that is still searching: its data, a model, predictions, features."""
        root = Path(
            self.fleet.env.get("COORD_STORE") or Path(self.fleet.env["COORD_HOME"], "store")
        )

        def harm_one() -> bool:
            self._is_busy()
            live = [s.state for s in self.studies if not (s.state.ended or s.state.stopping)]
            for state in (one for one in live if one.plan.training and one.counts()["done"] > 1):
                with suppress(OSError):  # The coordinator has just swept it away.
                    own = (root / checkpoints.root(state.signature)).glob("*/[!.]*")
                    files = [*filter(Path.is_file, own), root / state.plan.training.data.keys[1]]
                    content = (path := self.rng.choice(sorted(files))).read_bytes()
                    with path.open("r+b") as file:
                        file.truncate(file.write(harm(content, self.rng.randrange(len(content)))))
                    self.books.damaged[path.suffix] += 1
                    if path == files[-1]:  # As the message of a job that waits for it says.
                        self.fleet.run("submit", self._files[state.signature], "--detach")
                    return True
            return False

        wait_for(harm_one, "a file to damage", 200)

    def _audit(self, signature: str) -> None:
        """Against a fresh read of the journal."""
        books, entries = self.books, self.fleet.entries(signature)
        recorded = [entry.event for entry in entries]
        self._crashes += sum(getattr(event, "cause", "") == "crashed" for event in recorded)
        outcomes = [event for event in recorded if isinstance(event, events.Finished)]
        queued = [event.job for event in recorded if isinstance(event, events.Queued)]
        final = {outcome.job: outcome for outcome in outcomes}
        books.jobs += len(queued)
        books.retried += sum(outcome.attempt > 1 for outcome in outcomes)
        books.doubled += len(outcomes) - len(final)
        trained = [(str(j.config), j.budget, j.kind, j.fold) for j in queued if j.kind != "blend"]
        books.doubled += len(trained) - len(set(trained))
        books.lost += sum(final.get(j) != o for (s, j), o in self.seen.items() if s == signature)
        state = Replay(signature).catch_up(self.fleet.journal)
        failed = [job for job in state.jobs.values() if not job.result]
        books.given_up += (given_up := sum(job.crashes >= MOST_CRASHES for job in failed))
        books.lost += len(failed) - given_up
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


class Outages(Chaos):
    """The store and Redis are on a small disk. Redis is behind a proxy, and has a replica."""

    faults = *FAULTS, *OUTAGES

    def __init__(self, fleet: Fleet, seed: int, disk: Path, proxy: Proxy) -> None:
        self._disk, self._proxy, self._replicas = disk, proxy, 0
        self._folder = disk / "redis"
        fleet.env["COORD_STORE"] = str(disk / "store")
        fleet.env["COORD_REDIS_URL"] = f"redis://127.0.0.1:{proxy.port}/0"
        super().__init__(fleet, seed)

    def _redis(self) -> subprocess.Popen[bytes]:
        self._folder.mkdir(exist_ok=True)
        return self.fleet.redis(self._folder)

    def fill_disk(self) -> None:
        with suppress(OSError), (filler := self._disk / "filler").open("wb", 0) as file:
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
        fleet, old, port, was = self.fleet, self.redis, free_port(), self._folder
        self._replicas += 1
        self._folder, primary = self._disk / f"redis-{self._replicas}", fleet.port
        fleet.connection.redis.config_set("repl-diskless-sync-delay", 0)
        fleet.port, fleet.redis_options = port, ["--bind", "127.0.0.1", "--port", port]
        proxied = fleet.env["COORD_REDIS_URL"]
        fleet.use(f"redis://127.0.0.1:{port}/0")
        fleet.env["COORD_REDIS_URL"], self.redis = proxied, self._redis()
        replica = fleet.connection.redis
        replica.replicaof("127.0.0.1", primary)

        def is_in_step() -> bool:
            with suppress(redis.RedisError):
                info = replica.info()
                return info["master_link_status"] == "up" and not info["aof_rewrite_in_progress"]
            return False

        wait_for(is_in_step, "the replica")
        time.sleep(self.rng.uniform(0.5, 1.5))
        old.kill()
        old.wait()
        replica.replicaof("NO", "ONE")
        self._proxy.target = port
        shutil.rmtree(was)


def _freeze(process: subprocess.Popen[bytes]) -> None:
    process.send_signal(signal.SIGSTOP)
    time.sleep(LEASE + 1.5)
    process.send_signal(signal.SIGCONT)


def run(folder: Path, faults: int, seed: int, disk: Path | None = None) -> Books:
    """With a `disk` of DISK_MB, the faults include the outages."""
    with Fleet(folder, COORD_LEASE_SECONDS=str(LEASE), COORD_CHECKPOINT_SECONDS="0.5") as fleet:
        if not disk:
            return Chaos(fleet, seed).run(faults)
        with Proxy(fleet.port) as proxy:
            return Outages(fleet, seed, disk, proxy).run(faults)
