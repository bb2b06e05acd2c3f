"""Run the real scheduler against simulated slots, on a virtual clock."""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterable

from coord.backend.roster import Worker
from coord.blending import shipping
from coord.boosters import CORE
from coord.schema import Job, ModelResult, RefitJob, RefitResult, Result, SelectionJob, events
from coord.schema.events import Event
from coord.schema.plan import Plan, Settings, TrainingPlan
from coord.schema.results import Member
from coordinator.scheduler import Scheduler
from coordinator.sharing.places import Place
from coordinator.sharing.shares import Shares

# A job's seconds, and its result or None if it fails.
Trainer = Callable[[Job], tuple[float, Result | None]]


def model_of(plan: TrainingPlan, job: SelectionJob, trials: list[int], value: float) -> ModelResult:
    """A made-up selection, which gives those trials equal weights."""
    candidates = {candidate.trial: candidate for candidate in job.candidates}
    weights = dict.fromkeys(trials, 1 / len(trials))
    members = [
        Member(
            trial=trial,
            job=candidates[trial].scored[0].job,
            weight=weights[trial],
            value=value,
            scored_jobs=len(candidates[trial].scored),
            parts=parts,
        )
        for trial, parts in shipping.parts(plan, weights, candidates).items()
    ]
    folds = max(len(candidate.scored) for candidate in job.candidates)
    return ModelResult(members=members, value=value, folds=[value] * folds)


def with_final_stage(plan: TrainingPlan, trainer: Trainer, refit_seconds: float = 0) -> Trainer:
    """Extend a trainer of trials: each selection takes the best trials, and each refit works."""

    def train(job: Job) -> tuple[float, Result | None]:
        if isinstance(job, RefitJob):
            return refit_seconds, RefitResult(model=job.id, rounds=job.budget)
        if isinstance(job, SelectionJob):
            best = [candidate.trial for candidate in job.candidates[: plan.members.most]]
            return 0, model_of(plan, job, best, value=0)
        return trainer(job)

    return train


class Simulation:
    """The coordinator looks at the journal once a `tick`, however many events have come.

    It begins with one worker. A job on another takes `slowness(job, worker)` times as long.
    """

    def __init__(
        self, slots: int, trainer: Trainer, tick: float = 0, boosters: Iterable[str] = CORE
    ) -> None:
        self.trainer, self.tick = trainer, tick
        self.slowness: Callable[[Job, Worker], float] = lambda job, worker: 1
        self.quotas: dict[str, int] = {}
        self.now = self.busy_seconds = 0.0
        self.studies: dict[str, Scheduler] = {}
        self.journals: dict[str, list[tuple[float, Event]]] = {}
        self._shares = Shares()
        self._queues: dict[str, deque[tuple[str, str]]] = defaultdict(deque)  # By pool.
        self._sent: set[Place] = set()
        self._held: set[tuple[str, str]] = set()
        self._running: list[tuple[float, str, str, str, Result | None]] = []
        worker = Worker(
            name="virtual",
            pool="cpu",
            host="",
            pid=0,
            slots=slots,
            threads=1,
            resources={"CPU": slots},
            boosters=list(boosters),
            allow_code=True,
        )
        self.workers = [worker]

    def submit(self, plan: Plan, settings: Settings, planning_seconds: float = 0) -> Scheduler:
        study = plan.signature()
        self.studies.setdefault(study, Scheduler(study))
        event = events.Submitted(plan=plan, settings=settings, planning_seconds=planning_seconds)
        self._record(study, event)
        return self.studies[study]

    def go_on_from(self, study: str, journal: list[tuple[float, Event]]) -> None:
        """Take over a study whose workers are gone, as the start of a local stack does."""
        self.now = journal[-1][0]
        self.journals[study], self.studies[study] = list(journal), replayed(study, journal)
        self._shares.forget(study)
        for name, job in self.studies[study].state.open.items():
            if job.state == "running":
                lost = events.Released(job=name, attempt=1, cause="returned", seen=self.now)
                self._record(study, lost)

    def restart(self) -> None:
        """Forget all, and replay the journals."""
        for study, journal in self.journals.items():
            self.studies[study] = replayed(study, journal)
            self._shares.forget(study)

    def run(self, until: float = float("inf")) -> None:
        while self.now < until and self.step():
            pass

    def step(self) -> bool:
        """Decide, then advance to the next outcome or tick. False when every study has ended."""
        while self._decide():
            pass
        self._claim()
        if not self._running:
            return False
        horizon = self.now + self.tick if self.tick else self._running[0][0]
        while self._running and self._running[0][0] <= horizon:
            self._advance(self._running[0][0])
            _, study, job, worker, result = heapq.heappop(self._running)
            if job in self.studies[study].state.open:
                error = None if result else "it failed"
                attempt = self.studies[study].state.open[job].attempt
                outcome = events.Finished(
                    job=job, attempt=attempt, worker=worker, result=result, error=error
                )
                self._record(study, outcome)
            self._claim()
        self._advance(horizon)
        return True

    def _advance(self, to: float) -> None:
        self.busy_seconds += len(self._running) * (to - self.now)
        self.now = to

    def _decide(self) -> bool:
        decisions, ready = {}, []
        for study, scheduler in self.studies.items():
            if reviewed := scheduler.review(self.now):
                decisions[study] = reviewed
            elif not scheduler.state.ended:
                ready.append(scheduler)
            else:
                self._shares.forget(study)
        filled = self._shares.fill(ready, self.workers, self.now, self.quotas)
        proposed = filled.events
        for error in filled.errors.values():
            raise error
        for study, decided in (decisions | proposed).items():
            for event in decided:
                self._record(study, event)
        for study, job, is_held in filled.holds:
            (self._held.add if is_held else self._held.discard)((study, job))
        self._publish()
        return bool(decisions or proposed or self._pause_held_jobs())

    def _publish(self) -> None:
        places = {
            p: study for study in self.studies for p in self._shares.places_of(study).values()
        }
        for place, study in places.items():
            if place.is_waiting and place not in self._sent:
                self._queues[place.pool].append((study, place.job.job.id))
        self._sent = set(places)

    def _pause_held_jobs(self) -> bool:
        paused = [running for running in self._running if running[1:3] in self._held]
        for running in paused:
            _, study, job, _, _ = running
            self._running.remove(running)
            attempt = self.studies[study].state.jobs[job].attempt
            self._record(
                study, events.Released(job=job, attempt=attempt, cause="returned", seen=self.now)
            )
        heapq.heapify(self._running)
        return bool(paused)

    def _claim(self) -> None:
        for worker in self.workers:
            queue = self._queues[worker.pool]
            free = worker.slots - sum(running[3] == worker.name for running in self._running)
            while queue and free > 0:
                free -= self._start(*queue.popleft(), worker)

    def _start(self, study: str, name: str, worker: Worker) -> bool:
        state = self.studies[study].state
        job = state.open.get(name)
        if (
            not job
            or job.state != "queued"
            or not state.may_start(job)
            or (study, name) in self._held
        ):
            return False
        started = events.Started(
            job=name, attempt=job.attempt + 1, worker=worker.name, pool=worker.pool
        )
        self._record(study, started)
        seconds, result = self.trainer(job.job)
        end = self.now + seconds * self.slowness(job.job, worker)
        heapq.heappush(self._running, (end, study, name, worker.name, result))
        return True

    def _record(self, study: str, event: Event) -> None:
        self.journals.setdefault(study, []).append((self.now, event))
        self.studies[study].apply(self.now, event)


def replayed(study: str, journal: Iterable[tuple[float, Event]]) -> Scheduler:
    scheduler = Scheduler(study)
    for at, event in journal:
        scheduler.apply(at, event)
    return scheduler
