"""Run the real scheduler against simulated slots, on a virtual clock."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable

from coord.backend.roster import Worker
from coord.blending import shipping
from coord.boosters import CORE
from coord.schema import Job, ModelResult, RefitJob, RefitResult, Result, SelectionJob, events
from coord.schema.events import Event
from coord.schema.plan import Plan, Settings, TrainingPlan
from coord.schema.results import Member
from coordinator.scheduler import Scheduler
from coordinator.sharing import Shares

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
    """The coordinator looks at the journal once a `tick`, however many events have come."""

    def __init__(
        self, slots: int, trainer: Trainer, tick: float = 0, boosters: Iterable[str] = CORE
    ) -> None:
        self.slots, self.trainer, self.tick = slots, trainer, tick
        self.now = self.busy_seconds = 0.0
        self.studies: dict[str, Scheduler] = {}
        self.journals: dict[str, list[tuple[float, Event]]] = {}
        self._shares = Shares()
        self._queue: deque[tuple[str, Job]] = deque()
        self._running: list[tuple[float, str, str, Result | None]] = []
        self.worker = Worker(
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
        for name, job in self.studies[study].state.open.items():
            if job.state == "running":
                lost = events.Released(job=name, attempt=1, cause="returned", seen=self.now)
                self._record(study, lost)
            self._queue.append((study, job.job))

    def restart(self) -> None:
        """Forget all, and replay the journals."""
        for study, journal in self.journals.items():
            self.studies[study] = replayed(study, journal)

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
            _, study, job, result = heapq.heappop(self._running)
            if job in self.studies[study].state.open:
                error = None if result else "it failed"
                self._record(
                    study,
                    events.Finished(
                        job=job, attempt=1, worker="virtual", result=result, error=error
                    ),
                )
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
        filled = self._shares.fill(ready, [self.worker], self.now)
        proposed = filled.events
        for error in filled.errors.values():
            raise error
        for study, decided in (decisions | proposed).items():
            for event in decided:
                self._record(study, event)
                if isinstance(event, events.Queued):
                    self._queue.append((study, event.job))
        return bool(decisions or proposed)

    def _claim(self) -> None:
        while self._queue and len(self._running) < self.slots:
            study, job = self._queue.popleft()
            state = self.studies[study].state
            is_open = job.id in state.open and state.open[job.id].state == "queued"
            if is_open and state.may_start(state.open[job.id]):
                self._record(study, events.Started(job=job.id, attempt=1, worker="virtual"))
                seconds, result = self.trainer(job)
                heapq.heappush(self._running, (self.now + seconds, study, job.id, result))

    def _record(self, study: str, event: Event) -> None:
        self.journals.setdefault(study, []).append((self.now, event))
        self.studies[study].apply(self.now, event)


def replayed(study: str, journal: Iterable[tuple[float, Event]]) -> Scheduler:
    scheduler = Scheduler(study)
    for at, event in journal:
        scheduler.apply(at, event)
    return scheduler
