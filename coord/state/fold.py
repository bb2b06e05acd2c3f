"""All that is known of a study: the fold of its journal."""

from collections import Counter
from typing import Literal

from coord.errors import InputError
from coord.schema import BlendPlan, Event, Job, Plan, Settings, TrainingPlan, events
from coord.state.bags import Bags
from coord.state.clock import SearchClock
from coord.state.jobs import JobPhase, JobState
from coord.state.shortlist import Shortlist

FINAL = "final-"  # Starts a final job's id. journal.lua knows it too.
SILENT_SECONDS = 2 * events.BEAT_SECONDS  # So long after its last beat, a job may be dead.

StudyPhase = Literal["queued", "running", "finished", "failed", "cancelled"]


class StudyState:
    """`apply` the journal's events in order. It `exists` from the first `Submitted`."""

    plan: Plan
    settings: Settings
    shortlist: Shortlist

    def __init__(self, signature: str) -> None:
        self.signature = signature
        self._clear(0)

    def _clear(self, revision: int) -> None:
        self.exists = False
        # Ends its jobs' ids, so that an erased study's last attempts cannot pass for them.
        self.tag = f".{revision}" if revision else ""
        self.provenance: list[events.Provenance] = []  # The first submit's, and each new one.
        self.retrying: set[str] = set()  # Failed jobs that are to run again, whatever the limits.
        self.jobs: dict[str, JobState] = {}
        self.open: dict[str, JobState] = {}  # Queued or running.
        self.cancelled: dict[str, JobState] = {}  # To be queued again if the study goes on.
        self.trials = 0
        self._first_trial = 0  # Above 0 only for `coord run`, which keeps its trial's number.
        self.best: JobState | None = None  # In a blend, the first fold of `Bags.best`.
        self.bags: Bags | None = None
        self.planning_seconds = 0.0
        self.baseline: JobState | None = None  # The job that trains the booster's defaults.
        self.revision = revision  # Counts the events that a coordinator must see before it writes.
        self.submitted = 0.0
        self.fingerprint: str | None = None
        self.sizes: dict[str, int] = {}  # Earlier releases recorded none.
        self.paused = False
        self.has_started = False
        self.stopping: str | None = None
        self.ended: events.Ended | None = None
        self.failures: list[JobState] = []  # Since the last submit.
        self.since_best = 0  # Trials that reported since the best result.
        self.store_problem: str | None = None
        # Each running job's last beat, which no event holds. Set by whoever can ask Redis.
        self.beats: dict[str, float] | None = None
        self._clock = SearchClock()

    @property
    def training_plan(self) -> TrainingPlan:
        if not isinstance(self.plan, TrainingPlan):
            raise InputError(f"Study {self.signature} trains no booster, so it has no model.")
        return self.plan

    @property
    def has_built_in_space(self) -> bool:
        return isinstance(self.plan, TrainingPlan) and bool(self.plan.portfolio)

    @property
    def is_paced(self) -> bool:
        return isinstance(self.plan, TrainingPlan) and self.plan.paced

    @property
    def phase(self) -> StudyPhase:
        if self.ended:
            return self.ended.state
        return "running" if self.has_started and not self.paused else "queued"

    @property
    def final(self) -> JobState | None:
        """The job that exports the present best model and scores the test set."""
        return self.jobs.get(self.final_id) if self.best else None

    @property
    def shipped(self) -> JobState | None:
        """The job whose scores are those of the study's model."""
        if self.bags and self.bags.blends:
            return self.bags.blends[-1]
        return self.final if self.final and self.final.result else self.best

    @property
    def final_id(self) -> str:
        assert self.best
        if self.bags:
            return f"{FINAL}blend-{self.bags.results}{self.tag}"
        return FINAL + self.best.job.id + self.shortlist.edition

    @property
    def keep_threshold(self) -> float | None:
        """The loss that a job at the top budget must beat for its checkpoint to be of use."""
        if isinstance(self.plan, TrainingPlan) or not self.best:
            return self.shortlist.threshold
        is_at_top = self.best.job.budget == self.plan.search.max_budget
        return self.rank(self.best)[1] if is_at_top else None

    def running(self) -> list[JobState]:
        return [job for job in self.open.values() if job.state == "running"]

    def may_start(self, job: JobState) -> bool:
        """A study that is stopping starts only its final job, and a lost refit that it needs."""
        if not self.stopping or job.job.kind == "final":
            return True
        return job.job.kind == "refit" and job.was_interrupted and self.training_plan.refit

    def search_jobs(self) -> list[JobState]:
        return [job for job in self.jobs.values() if job.job.kind == "search"]

    def comparable_jobs(self) -> list[JobState]:
        """The search jobs that are scored on the same rows: in a blend, those of the first fold."""
        return [job for job in self.search_jobs() if not job.job.fold]

    def failed(self) -> list[JobState]:
        return [job for job in self.jobs.values() if job.state == "failed"]

    def last_job(self, trial: int) -> JobState | None:
        """The trial's last job with a result, or else its last."""
        jobs = [job for job in self.search_jobs() if job.job.trial == trial]
        return max(jobs, key=lambda job: (bool(job.result), job.job.budget), default=None)

    def counts(self) -> dict[str, int]:
        found = Counter(job.state for job in self.search_jobs())
        phases: list[JobPhase] = ["queued", "running", "done", "failed", "cancelled"]
        return {"trials": self.trials - self._first_trial, **{one: found[one] for one in phases}}

    def search_seconds(self, now: float) -> float:
        jobs = (job for job in self.running() if job.job.kind != "final")
        spans = [(job.counted_from, self.alive_until(job, now)) for job in jobs]
        return self._clock.seconds((start, end) for start, end in spans if start <= end)

    def alive_until(self, job: JobState, now: float) -> float:
        """`now`, or for a running job that has gone silent the time at which it did."""
        if self.beats is None:
            return now
        last_sign = self.beats.get(job.job.id, job.counted_from)
        return min(now, last_sign + SILENT_SECONDS)

    def apply(self, at: float, event: Event) -> None:
        match event:
            case events.Queued():
                self._queue(event.job)
            case events.Started():
                job = self.jobs[event.job]
                job.state, job.started = "running", at
                job.counted_from, job.stalled = at, 0
                job.attempt, job.worker = event.attempt, event.worker
                self.has_started = True
            case events.Released():
                self._release(event)
            case events.Excused():
                job = self.jobs[event.job]
                job.crashes = max(0, job.crashes - 1)
            case events.Stalled():
                self._stall(event.since, at)
            case events.Finished():
                self._finish(at, event)
            case events.Stopping():
                self.stopping = event.reason
            case events.Submitted():
                self._reopen(at, event)
            case events.Amended():
                self.settings = event.settings
            case events.Paused():
                self.paused = True
            case events.Ended():
                self.ended = event
                for job in list(self.open.values()):
                    self._stop_clock(job, at)
                    self._cancel(job)
            case events.Erased():
                self._clear(event.revision)
        if isinstance(event, events.Change):
            self.revision += 1

    def _reopen(self, at: float, event: events.Submitted) -> None:
        for job in self.failed():
            # What failed a whole study is likely in the set-up, so its jobs get another chance.
            if self.phase == "failed" and (self.best is None or job.job.kind == "final"):
                self._cancel(job)
            elif event.retry and job.job.kind != "final":
                self._cancel(job)
                self.retrying.add(job.job.id)
        if not self.exists:
            self.exists, self.shortlist = True, Shortlist(event.plan)
            self.bags = Bags(event.plan) if isinstance(event.plan, BlendPlan) else None
            self.planning_seconds = event.planning_seconds
        if event.provenance and event.provenance not in self.provenance:
            self.provenance.append(event.provenance)
        self.plan, self.settings, self.submitted = event.plan, event.settings, at
        self.fingerprint = event.fingerprint or self.fingerprint
        self.sizes = event.sizes or self.sizes
        self.paused, self.stopping, self.ended = False, None, None
        self.has_started = bool(self.running())
        self.failures = []

    def _queue(self, job: Job) -> None:
        # A coordinator folds a job as it journals it, and then reads it back.
        if job.id in self.jobs and job.id not in self.cancelled:
            return
        self.cancelled.pop(job.id, None)
        self.jobs[job.id] = self.open[job.id] = JobState(job)
        if job.trial is not None:
            self._first_trial = min(self._first_trial, job.trial) if self.trials else job.trial
            self.trials = max(self.trials, job.trial + 1)
        if self.bags:
            self.bags.add(self.jobs[job.id])
        elif isinstance(self.plan, TrainingPlan) and job.kind != "final" and not job.config:
            self.baseline = self.jobs[job.id]

    def _release(self, event: events.Released) -> None:
        job = self.jobs[event.job]
        if event.cause == "store":
            self.store_problem = event.detail
        else:
            self._stop_clock(job, event.seen)
        job.crashes += event.cause in ("silent", "crashed")
        job.state, job.worker, job.started = "queued", None, None
        job.was_interrupted = True

    def _stall(self, since: float, until: float) -> None:
        for job in self.running():
            self._stop_clock(job, since)
            job.stalled += until - max(since, job.counted_from)
            job.counted_from = until

    def _finish(self, at: float, event: events.Finished) -> None:
        job = self.open.pop(event.job)
        self.retrying.discard(event.job)
        self._stop_clock(job, at)
        job.state = "done" if event.result else "failed"
        job.outcome, job.finished, job.started = event, at, job.started or at
        job.attempt, job.worker = event.attempt, event.worker
        self.store_problem = None
        if self.bags:
            self.bags.finish(job)
            self.failures += [] if job.result or job.job.kind == "final" else [job]
            self.best = best.done[0] if (best := self.bags.best()) else None
        if self.bags or job.job.kind != "search":
            return
        self.since_best += job.job.parent is None
        if event.result is None:
            self.failures.append(job)
            return
        self.shortlist.offer(job)
        if self.best is None or self.rank(job) < self.rank(self.best):
            self.best, self.since_best = job, 0

    def rank(self, job: JobState) -> tuple[int, float]:
        """A booster's model is as good as its score. A function's cheap score is an estimate."""
        assert job.result
        budget = 0 if isinstance(self.plan, TrainingPlan) else job.job.budget
        return -budget, self.plan.loss(job.result.value)

    def _cancel(self, job: JobState) -> None:
        job.state = "cancelled"
        self.open.pop(job.job.id, None)
        self.cancelled[job.job.id] = job

    def _stop_clock(self, job: JobState, at: float) -> None:
        if job.state == "running" and job.job.kind != "final" and job.counted_from <= at:
            self._clock.add(job.counted_from, at)
