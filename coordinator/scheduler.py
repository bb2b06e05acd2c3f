"""One study's decisions, as a pure function of its events."""

import math

from coord.schema import BaselineJob, Job, SelectionJob, TrainingPlan, TrialJob, events
from coord.schema.events import Event
from coord.schema.jobs import Parent, is_of_final_stage
from coord.state import StudyState, TrialState
from coord.state.jobs import AnyJobState
from coordinator.search import final_stage, search_for, stopping
from coordinator.search.costs import Cost
from coordinator.search.steps import Limits, MostRows, Outcome, Search, Step, any_rows

# After two deaths a worker runs a job alone, so the last two cannot be a neighbour's doing.
MOST_CRASHES = 4
# Machines also vanish through no fault of their jobs, so those deaths need to be more.
MOST_LOSSES = 12


class Scheduler:
    def __init__(self, signature: str) -> None:
        self.state = StudyState(signature)
        self._clear()

    def _clear(self) -> None:
        self._search: Search | None = None
        self._unreported: list[TrialState] = []  # Outcomes that the search has yet to hear of.
        self._written_off: set[str] = set()  # Jobs that the search knows as failed.
        self._resumable: dict[int, TrialState] = {}  # The last job of each trial that may go on.
        self._spent: list[AnyJobState] = []  # Jobs that nothing will resume from.

    @property
    def search(self) -> Search:
        if not self._search:
            self._search = search_for(self.state)
        return self._search

    def apply(self, at: float, event: Event) -> None:
        is_new_job = isinstance(event, events.Queued) and event.job.id not in self.state.jobs
        self.state.apply(at, event)
        match event:
            case events.Erased():
                self._clear()
            case events.Submitted():
                self._unreported = [job for job in self._unreported if job.state == "failed"]
                if not self.state.trials:  # A study that was pasted as text gets its portfolio now.
                    self._search = None
            case events.Queued(job=TrialJob() as job) if is_new_job:
                self.search.add(job)
            case events.Finished():
                self._finish(self.state.jobs[event.job])

    def review(self, now: float) -> list[Event]:
        """Return what must be journalled now, however busy the workers are."""
        state = self.state
        if state.ended or state.paused:
            return []
        verdict = stopping.verdict(state, self.search, now)
        if verdict:
            return [verdict]
        crashed = [job for job in state.open.values() if has_died_too_often(job)]
        if crashed:
            return [_given_up(job) for job in crashed]
        if state.stopping and not state.running():
            return self._wind_up(state.stopping, now)
        return []

    def propose(
        self,
        now: float = 0,
        slots: float = math.inf,
        workers: int = 1,
        most_rows: MostRows = any_rows,
        lacking: frozenset[str] = frozenset(),
    ) -> Event | None:
        """Return the next job, or the end of the search if there will be none, or None for now."""
        state = self.state
        if state.ended or state.paused or state.stopping:
            return None
        limits = self._limits(now, slots, workers, most_rows, lacking)
        job = self._retry() if state.retrying else self._next_job(limits)
        if job:
            return self._queued(job)
        if state.open or state.retrying:
            return None
        return stopping.exhausted(state, self.search, limits)

    def take_spent(self) -> list[str]:
        """Return the jobs whose files nothing can use any more. Each is returned once."""
        if not self._spent:
            return []
        needed = self.state.needed_jobs()
        unneeded = [job for job in self._spent if job.job.id not in needed]
        self._spent = [job for job in self._spent if job.job.id in needed]
        return [job.job.id for job in unneeded if self._has_own_files(job)]

    def _finish(self, job: AnyJobState) -> None:
        if isinstance(job.job, TrialJob) and job.job.id not in self._written_off:
            self._unreported.append(job)
        else:
            self._spent.append(job)
        # Until a job succeeds, failures may yet be run again: see StudyState._reopen.
        while self._unreported and self.state.best:
            self._report(self._unreported.pop(0))

    def _report(self, job: TrialState) -> None:
        """Tell the search of an outcome, and let go of the checkpoints that it will not resume."""
        trial, result = job.job.trial, job.result
        self._let_go(trial)
        if result:
            self._resumable[trial] = job
            loss = self.state.plan.loss(result.value)
            outcome = Outcome(job.job, Cost(job.seconds, result.rounds), loss, result.converged)
        else:
            self._spent.append(job)
            self._written_off.add(job.job.id)
            outcome = Outcome(job.job, Cost(job.seconds))
        for number in self.search.report(outcome):
            is_running = any(other.job.trial == number for other in self.state.open.values())
            if not is_running:
                self._let_go(number)

    def _let_go(self, trial: int) -> None:
        if trial in self._resumable:
            self._spent.append(self._resumable.pop(trial))

    def _has_own_files(self, job: AnyJobState) -> bool:
        """Say whether a job may have files. If it runs again, its folder is the new run's."""
        if self.state.jobs[job.job.id] is not job or job.state == "cancelled":
            return False
        if isinstance(job.job, SelectionJob):
            return job.job.is_final
        if job.result and job.result.model:
            return True
        may_have_checkpoint = not job.result or job.attempt > 1
        return may_have_checkpoint and isinstance(self.state.plan, TrainingPlan)

    def _wind_up(self, reason: str, now: float) -> list[Event]:
        """Take the study through its final stage, to its end."""
        state = self.state
        if not state.best:
            return [stopping.failure(state)]
        if not isinstance(state.plan, TrainingPlan) or (state.final and state.final.result):
            return [events.Ended(state="finished", reason=reason)]
        for job in state.failed():
            if is_of_final_stage(job.job.id) and job.outcome:
                reason = f"the export said: {job.outcome.error}"
                return [events.Ended(state="failed", reason=reason)]
        if any(is_of_final_stage(job_id) for job_id in state.open):
            return []
        return [self._queued(job) for job in final_stage.next_jobs(state, now)]

    def _queued(self, job: Job) -> events.Queued:
        """Refuse an id that is in use. The state would ignore the job, and ask for it for ever."""
        if job.id in self.state.jobs and job.id not in self.state.cancelled:
            raise ValueError(f"job {job.id} was proposed twice")
        return events.Queued(job=job)

    def _limits(
        self, now: float, slots: float, workers: int, most_rows: MostRows, lacking: frozenset[str]
    ) -> Limits:
        settings = self.state.settings
        return Limits(
            trials=settings.stop.trials,
            iterations=settings.iterations,
            seconds=settings.stop.seconds or 0,
            seconds_left=max(0, stopping.seconds_left(self.state, now)),
            slots=max(1, slots),
            one_cpu=not settings.resources.gpus and settings.resources.actors == 1,
            workers=max(1, workers),
            most_rows=most_rows,
            lacking=lacking,
            now=now,
            is_closing=stopping.reason(self.state, self.search) is not None,
        )

    def _retry(self) -> Job | None:
        waiting = self.state.cancelled.items()
        return next((job.job for name, job in waiting if name in self.state.retrying), None)

    def _next_job(self, limits: Limits) -> Job | None:
        job = self._cancelled_job(limits)
        # A paced search's first jobs are good models, so they go before the baseline.
        if not job and not self.state.is_paced:
            job = self._baseline()
        return job or self._search_job(limits) or self._baseline()

    def _cancelled_job(self, limits: Limits) -> Job | None:
        """Return a job that the end of an earlier run cut off. A selection would be out of date."""
        for name, job in self.state.cancelled.items():
            if isinstance(job.job, SelectionJob) or is_of_final_stage(name):
                continue
            if limits.can_train(job.job.config):
                cancelled: Job = job.job
                return cancelled
        return None

    def _baseline(self) -> BaselineJob | None:
        plan = self.state.plan
        if not isinstance(plan, TrainingPlan) or self.state.baseline:
            return None
        starts = [*plan.start, *plan.portfolio][: self.state.settings.stop.trials]
        is_a_trial = plan.search.algorithm == "auto" and {} in starts
        if is_a_trial or not self.search.has_baseline:
            return None
        return BaselineJob(id=f"baseline{self.state.tag}", budget=plan.search.max_budget)

    def _search_job(self, limits: Limits) -> Job | None:
        proposal = self.search.propose(self.state.trials, limits)
        return self._trial_job(proposal) if isinstance(proposal, Step) else proposal

    def _trial_job(self, step: Step) -> TrialJob:
        config, origin, parent = step.config, step.origin, None
        if config is None:
            previous = self._resumable[step.trial]
            assert previous.result
            config, origin = previous.job.config, previous.job.origin
            parent = Parent(budget=previous.job.budget, result=previous.result.without_curve())
        candidates = self.state.candidates
        return TrialJob(
            id=self._job_id(step),
            trial=step.trial,
            config=config,
            origin=origin,
            budget=step.budget,
            bracket=step.bracket,
            rung=step.rung,
            fold=step.fold,
            rows=step.rows,
            parent=parent,
            keep_threshold=candidates.keep_threshold(origin),
            pruning_threshold=step.pruning_threshold,
        )

    def _job_id(self, step: Step) -> str:
        tag = self.state.tag
        if step.fold is None:
            return f"{step.trial}-{step.budget}{tag}"
        name = f"{step.trial}-fold{step.fold}"
        while name + tag in self.state.jobs:  # Time cut its earlier job short.
            name += "-again"
        return name + tag


def has_died_too_often(job: AnyJobState) -> bool:
    return job.crashes - job.losses >= MOST_CRASHES or job.crashes >= MOST_LOSSES


def _given_up(job: AnyJobState) -> events.Finished:
    error = f"It killed its worker {job.crashes} times. Check its memory use."
    return events.Finished(job=job.job.id, attempt=job.attempt, error=error)
