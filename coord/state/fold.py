"""All that is known of a study: the fold of its journal."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

from coord.errors import InputError
from coord.schema import (
    Event,
    Job,
    ModelResult,
    Plan,
    RefitJob,
    SelectionJob,
    Settings,
    TrainingPlan,
    TrialJob,
    events,
)
from coord.schema.jobs import is_of_final_stage
from coord.schema.results import Member, Part
from coord.state.candidates import Candidates
from coord.state.clock import SearchClock
from coord.state.jobs import AnyJobState, JobPhase, JobState, SelectionState, TrialState
from coord.state.trials import Trial, stored_model

SILENT_SECONDS = 2 * events.BEAT_SECONDS  # So long after its last beat, a job may be dead.

StudyPhase = Literal["queued", "running", "finished", "failed", "cancelled"]

_RESULT_KINDS = {
    "search": "trial",
    "baseline": "trial",
    "refit": "refit",
    "selection": "model",
    "final": "model",
}


@dataclass(frozen=True)
class Work:
    """How much of a study is done."""

    trial_jobs: int = 0
    trial_seconds: float = 0
    refits: int = 0


@dataclass(frozen=True)
class Used:
    """The seconds for which attempts have held cores and GPUs."""

    cpu_seconds: float = 0
    gpu_seconds: float = 0

    def with_attempt(self, job: AnyJobState, until: float) -> "Used":
        assert job.place
        seconds = max(0, until - job.counted_from)
        return Used(
            self.cpu_seconds + seconds * job.place.cpus, self.gpu_seconds + seconds * job.place.gpus
        )


@dataclass(frozen=True)
class _Reading:
    now: float
    beats: dict[str, float] | None
    seconds: float


class StudyState:
    """`apply` the journal's events in order. It `exists` from the first `Submitted`."""

    plan: Plan
    settings: Settings
    candidates: Candidates

    def __init__(self, signature: str) -> None:
        self.signature = signature
        self._clear(revision=0)

    def _clear(self, revision: int) -> None:
        self.exists = False
        self.revision = revision  # Counts the events that a coordinator must see before it writes.
        # Ends its jobs' ids, so that an erased study's last attempts cannot pass for them.
        self.tag = f".{revision}" if revision else ""

        # What its submits said.
        self.submitted = 0.0
        self.provenance: list[events.Provenance] = []  # The first submit's, and each new one.
        self.fingerprint: str | None = None
        self.sizes: dict[str, int] = {}  # The rows of each set that is scored, where known.
        self.planning_seconds = 0.0

        # Its jobs.
        self.jobs: dict[str, AnyJobState] = {}
        self.open: dict[str, AnyJobState] = {}  # Queued or running.
        self.cancelled: dict[str, AnyJobState] = {}  # To be queued again if the study goes on.
        self.retrying: set[str] = set()  # Failed jobs that are to run again, whatever the limits.
        self.failures: list[AnyJobState] = []  # Since the last submit.
        self.most_running = 0  # The most jobs that ran at once, since the last submit.
        self.work = Work()
        self.work_at_submit = Work()

        # Its trials and its model.
        self.trials = 0
        self._first_trial = 0  # Above 0 only for `coord run`, which keeps its trial's number.
        self.best: TrialState | None = None  # The first scored job of `Candidates.best`.
        self._work_at_best = Work()
        self.trials_without_gain = 0
        self.baseline: AnyJobState | None = None  # Scores the defaults on all held-out rows.
        self.selections: list[SelectionState] = []  # Those with a result, in order.
        self.work_seen_by: dict[str, Work] = {}  # As each selection was queued, by its id.
        self._last_final: SelectionState | None = None

        # How it is getting on.
        self.paused = False
        self.has_started = False
        self.stopping: str | None = None
        self.ended: events.Ended | None = None
        self.store_problem: str | None = None
        # Each running job's last beat, which no event holds. Set by whoever can ask Redis.
        self.beats: dict[str, float] | None = None
        self._clock = SearchClock()
        self._last_reading: _Reading | None = None
        self._used = Used()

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
    def final(self) -> SelectionState | None:
        """The final job, unless later work has ended, or its model lacks a refit that must ship.

        Earlier releases refitted within the final job, so one that they left open has no refit.
        """
        final = self._last_final
        if not final or self.work_seen_by[final.job.id] != self.work:
            return None
        if final.result and self.training_plan.refit:
            heaviest = final.result.members[0]
            if not heaviest.is_refitted and not heaviest.is_refit_refused:
                return None
        return final

    @property
    def selected(self) -> ModelResult | None:
        """The last selection's model, unless a job on all held-out rows has since become best."""
        if not self.selections or not self.best:
            return None
        last = self.selections[-1]
        has_new_best = self._work_at_best.trial_jobs > self.work_seen_by[last.job.id].trial_jobs
        if has_new_best and self.best.job.fold is None:
            return None
        return last.result

    @property
    def model(self) -> ModelResult | None:
        """What would ship now. Before a selection, that is the best job's model alone."""
        if not isinstance(self.plan, TrainingPlan) or not self.best:
            return None
        return self.selected or _model_of(self.best)

    @property
    def value(self) -> float | None:
        """The score of the study's model, or of its best job where it trains none."""
        result = self.selected or (self.best.result if self.best else None)
        return result.value if result else None

    def member_trials(self) -> list[Trial]:
        """Return the trials in the model, the heaviest first."""
        members = self.model.members if self.model else []
        return [self.candidates.trials[member.trial] for member in members]

    def needed_jobs(self) -> set[str]:
        """Return the jobs whose files the model is made of, or a later one may be."""
        needed = {job for trial in self.candidates.live.values() for job in trial.job_ids}
        for selection in self.selections[-1:]:
            assert selection.result
            needed.add(selection.job.id)
            needed |= {model.job for model in selection.result.models}
        for job in self.open.values():
            if isinstance(job.job, SelectionJob):
                needed |= {model.job for offered in job.job.candidates for model in offered.models}
        return needed

    def new_selection_id(self, prefix: str) -> str:
        """Return an id that no job has. A reused search has gaps in its selections' numbers."""
        number = len(self.work_seen_by)
        while f"{prefix}{number}{self.tag}" in self.jobs:
            number += 1
        return f"{prefix}{number}{self.tag}"

    def running(self) -> list[AnyJobState]:
        # A copy, because a coordinator's metrics ask from another thread.
        return [job for job in list(self.open.values()) if job.state == "running"]

    def may_start(self, job: AnyJobState) -> bool:
        """A study that is stopping starts only the jobs of its final stage."""
        return not self.stopping or is_of_final_stage(job.job.id)

    def search_jobs(self) -> list[TrialState]:
        return [job for job in self.jobs.values() if isinstance(job.job, TrialJob)]

    def comparable_jobs(self) -> list[TrialState]:
        """Return the search jobs that are scored on the same rows: all of them, or fold 0."""
        return [job for job in self.search_jobs() if not job.job.fold]

    def failed(self) -> list[AnyJobState]:
        return [job for job in self.jobs.values() if job.state == "failed"]

    def last_job(self, trial: int) -> TrialState | None:
        """Return the trial's last job with a result, or else its last."""
        jobs = [job for job in self.search_jobs() if job.job.trial == trial]
        return max(jobs, key=lambda job: (bool(job.result), job.job.budget), default=None)

    def rank(self, job: TrialState) -> tuple[int, float]:
        return self.candidates.rank(job)

    def counts(self) -> dict[str, int]:
        by_phase = Counter(job.state for job in self.search_jobs())
        phases: list[JobPhase] = ["queued", "running", "done", "failed", "cancelled"]
        counts = {"trials": self.trials - self._first_trial}
        for phase in phases:
            counts[phase] = by_phase[phase]
        return counts

    def search_seconds(self, now: float) -> float:
        # A coordinator asks for each job that it draws, and a large fleet has many that run.
        last = self._last_reading
        if not last or last.now != now or last.beats != self.beats:
            beats = self.beats and dict(self.beats)
            self._last_reading = last = _Reading(now, beats, self._read_clock(now))
        return last.seconds

    def _read_clock(self, now: float) -> float:
        spans = []
        for job in self.running():
            end = self.alive_until(job, now)
            if _is_on_the_clock(job) and job.counted_from <= end:
                spans.append((job.counted_from, end))
        return self._clock.seconds(spans)

    def used(self, now: float) -> Used:
        used = self._used
        for job in self.running():
            used = used.with_attempt(job, self.alive_until(job, now))
        return used

    def alive_until(self, job: AnyJobState, now: float) -> float:
        """Return `now`, or for a running job that has gone silent the time at which it did."""
        if self.beats is None:
            return now
        last_sign = self.beats.get(job.job.id, job.counted_from)
        return min(now, last_sign + SILENT_SECONDS)

    def apply(self, at: float, event: Event) -> None:
        if not isinstance(event, events.Queued):
            self._last_reading = None
        match event:
            case events.Queued():
                self._queue(event.job)
            case events.Started():
                self._start(at, event)
            case events.Released():
                self._release(event)
            case events.Excused():
                job = self.jobs[event.job]
                job.crashes, job.losses = max(0, job.crashes - 1), max(0, job.losses - 1)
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
                self._end(at, event)
            case events.Erased():
                self._clear(event.revision)
        if isinstance(event, events.Change):
            self.revision += 1

    def _reopen(self, at: float, event: events.Submitted) -> None:
        for job in self.failed():
            is_final = is_of_final_stage(job.job.id)
            # What failed a whole study is likely in the set-up, so its jobs get another chance.
            if self.phase == "failed" and (self.best is None or is_final):
                self._cancel(job)
            elif event.retry and not is_final:
                self._cancel(job)
                self.retrying.add(job.job.id)
        if not self.exists:
            self.exists = True
            self.candidates = Candidates(event.plan)
            self.planning_seconds = event.planning_seconds
        if event.provenance and event.provenance not in self.provenance:
            self.provenance.append(event.provenance)
        if self._last_final and not self._last_final.result:
            self._last_final = None  # The final stage starts over.
        self.plan = event.plan
        self.settings = event.settings
        self.submitted = at
        self.fingerprint = event.fingerprint or self.fingerprint
        self.sizes = event.sizes or self.sizes
        self.paused = False
        self.stopping = None
        self.ended = None
        self.failures = []
        self.work_at_submit = self.work
        self.most_running = len(self.running())
        self.has_started = self.most_running > 0

    def _queue(self, job: Job) -> None:
        # A coordinator folds a job as it journals it, and then reads it back.
        if job.id in self.jobs and job.id not in self.cancelled:
            return
        self.cancelled.pop(job.id, None)
        queued: AnyJobState = JobState(job)
        self.jobs[job.id] = self.open[job.id] = queued
        if isinstance(job, SelectionJob):
            self.work_seen_by[job.id] = self.work
            if job.is_final:
                self._last_final = queued
            return
        if isinstance(job, RefitJob):
            self.candidates.add_refit(queued)
            return
        if isinstance(job, TrialJob):
            self._first_trial = min(self._first_trial, job.trial) if self.trials else job.trial
            self.trials = max(self.trials, job.trial + 1)
            self.candidates.add(queued)
        if isinstance(self.plan, TrainingPlan) and not job.config and job.fold is None:
            self.baseline = queued

    def _start(self, at: float, event: events.Started) -> None:
        job = self.jobs[event.job]
        job.state = "running"
        job.attempt, job.worker, job.place = event.attempt, event.worker, event
        job.started = job.counted_from = at
        job.stalled = 0
        self.has_started = True
        self.most_running = max(self.most_running, len(self.running()))

    def _release(self, event: events.Released) -> None:
        job = self.jobs[event.job]
        if event.cause == "store":
            self.store_problem = event.detail
        else:
            self._stop_clock(job, event.seen)
        if event.cause in ("silent", "crashed"):
            job.crashes += 1
        if event.cause == "silent":
            job.losses += 1
        job.state = "queued"
        job.worker = job.started = None
        job.was_interrupted = True

    def _stall(self, since: float, until: float) -> None:
        for job in self.running():
            self._stop_clock(job, since)
            job.stalled += until - max(since, job.counted_from)
            job.counted_from = until

    def _finish(self, at: float, event: events.Finished) -> None:
        job = self.open.pop(event.job)
        if event.result and event.result.kind != _RESULT_KINDS[job.job.kind]:
            raise ValueError(f"job {event.job} has another kind's result")
        self.retrying.discard(event.job)
        self._stop_clock(job, at)
        job.state = "done" if event.result else "failed"
        job.outcome, job.result = event, event.result
        job.attempt, job.worker = event.attempt, event.worker
        job.started, job.finished = job.started or at, at
        self.store_problem = None
        is_of_search = job.job.kind != "baseline" and not is_of_final_stage(job.job.id)
        if is_of_search and not job.result:
            self.failures.append(job)
        if isinstance(job.job, TrialJob):
            self._finish_trial_job(job)
        elif isinstance(job.job, RefitJob):
            self.work = replace(self.work, refits=self.work.refits + 1)
        elif isinstance(job.job, SelectionJob) and job.result:
            self._finish_selection(job)

    def _finish_trial_job(self, job: TrialState) -> None:
        work = self.work
        self.work = Work(work.trial_jobs + 1, work.trial_seconds + job.seconds, work.refits)
        self.candidates.finish(job)
        best_trial = self.candidates.best()
        best = best_trial.scored[0] if best_trial else None
        is_new_best = best is not self.best
        if is_new_best:
            self.best, self._work_at_best = best, self.work
        if job.job.fold is not None:
            return  # One fold shows no gain. A selection tells whether its trial has brought one.
        if is_new_best:
            self.trials_without_gain = 0
        elif not job.job.parent:
            self.trials_without_gain += 1

    def _finish_selection(self, selection: SelectionState) -> None:
        assert selection.result
        for member in selection.result.members:
            named = {member.job, *(part.model.job for part in member.parts)}
            if not named <= self.jobs.keys():
                raise ValueError(f"job {selection.job.id} names a job that there is not")
        self.selections.append(selection)
        self.candidates.select(selection)
        if not is_of_final_stage(selection.job.id):
            last_offered = max(candidate.trial for candidate in selection.job.candidates)
            last_used = max(member.trial for member in selection.result.members)
            self.trials_without_gain = last_offered - last_used

    def _end(self, at: float, event: events.Ended) -> None:
        self.ended = event
        for job in list(self.open.values()):
            self._stop_clock(job, at)
            self._cancel(job)

    def _cancel(self, job: AnyJobState) -> None:
        job.state = "cancelled"
        self.open.pop(job.job.id, None)
        self.cancelled[job.job.id] = job

    def _stop_clock(self, job: AnyJobState, at: float) -> None:
        if job.state != "running" or at < job.counted_from:
            return
        self._used = self._used.with_attempt(job, at)
        if _is_on_the_clock(job):
            self._clock.add(job.counted_from, at)


def _is_on_the_clock(job: AnyJobState) -> bool:
    return bool(job.job.kind != "final")


def _model_of(job: TrialState) -> ModelResult:
    """Return the model that has one job's as its only member."""
    assert job.result
    member = Member(
        trial=job.job.trial,
        job=job.job.id,
        weight=1,
        value=job.result.value,
        scored_jobs=1,
        parts=[Part(model=stored_model(job), share=1)],
    )
    return ModelResult(members=[member], value=job.result.value, metrics=job.result.metrics)
