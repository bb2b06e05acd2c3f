"""One study's decisions, as a pure function of its events."""

import math
from dataclasses import replace

from coord.schema import BlendPlan, TrainingPlan, events
from coord.schema.events import Event, Job, Parent
from coord.state import JobState, StudyState
from coordinator.search import ALGORITHMS, Search, stopping
from coordinator.search.blend.halving import Halving
from coordinator.search.steps import Effort, Limits

# After two deaths a worker runs a job alone, so the last two cannot be a neighbour's doing.
MOST_CRASHES = 4


class Scheduler:
    def __init__(self, signature: str) -> None:
        self.state = StudyState(signature)
        self._clear()

    def _clear(self) -> None:
        self._search: Search | None = None
        self._halving: Halving | None = None  # For a blend, in place of the search.
        self._written_off: set[str] = set()  # Jobs that the search knows as failed.
        self._latest: dict[int, JobState] = {}  # Each trial's last job with a result.
        self._unreported: list[JobState] = []
        self._spent: list[JobState] = []

    @property
    def search(self) -> Search:
        self._search = self._search or ALGORITHMS[self.state.plan.search.algorithm](self.state.plan)
        return self._search

    def apply(self, at: float, event: Event) -> None:
        is_new = isinstance(event, events.Queued) and event.job.id not in self.state.jobs
        self.state.apply(at, event)
        if isinstance(event, events.Erased):
            self._clear()
        elif self.state.bags and isinstance(plan := self.state.plan, BlendPlan):
            # A study that was pasted as text gets its portfolio when it is submitted.
            if not (self._halving and self.state.trials):
                self._halving = Halving(self.state, plan, self.state.bags)
            if isinstance(event, events.Queued) and is_new:
                self._halving.add(event.job)
            elif isinstance(event, events.Finished):
                self._halving.report(self.state.jobs[event.job])
        elif isinstance(event, events.Queued) and is_new and event.job.kind == "search":
            self.search.add(event.job)
        elif isinstance(event, events.Submitted):
            self._unreported = [job for job in self._unreported if job.state == "failed"]
        elif isinstance(event, events.Finished):
            job = self.state.jobs[event.job]
            is_news = job.job.kind == "search" and job.job.id not in self._written_off
            (self._unreported if is_news else self._spent).append(job)
            # Until a job succeeds, failures may yet be run again: see StudyState._reopen.
            while self._unreported and self.state.best:
                self._report(self._unreported.pop(0))

    def _report(self, job: JobState) -> None:
        trial, result = job.job.trial, job.result
        assert trial is not None
        if trial in self._latest:
            self._spent.append(self._latest.pop(trial))
        if result:
            self._latest[trial] = job
        else:
            self._spent.append(job)
            self._written_off.add(job.job.id)
        loss = self.state.plan.loss(result.value) if result else None
        effort = Effort(job.seconds, result.rounds if result else 0)
        for retired in self.search.report(job.job, loss, bool(result and result.converged), effort):
            if retired in self._latest and not self._is_promoted(retired):
                self._spent.append(self._latest.pop(retired))

    def _is_promoted(self, trial: int) -> bool:
        return any(job.job.trial == trial for job in self.state.open.values())

    def take_spent(self) -> list[str]:
        """The jobs whose checkpoints nothing can use any more."""
        if self._halving:
            return self._halving.take_spent()
        wanted = set(map(id, (self.state.best, self.state.final, *self.state.shortlist.jobs)))
        kept = [job for job in self._spent if id(job) in wanted]
        spent, self._spent = [job for job in self._spent if id(job) not in wanted], kept
        # A job that ran again has the same folder as its failure had.
        spent = [j for j in spent if self.state.jobs[j.job.id] is j and j.state != "cancelled"]
        if not isinstance(self.state.plan, TrainingPlan):
            return [job.job.id for job in spent if job.result and job.result.model]
        return [j.job.id for j in spent if not j.result or j.result.model or j.attempt > 1]

    def review(self, now: float) -> list[Event]:
        """What must be journalled now, however busy the workers are."""
        state = self.state
        if state.ended or state.paused:
            return []
        if verdict := stopping.verdict(state, now):
            return [verdict]
        if crashed := [job for job in state.open.values() if job.crashes >= MOST_CRASHES]:
            error = f"It killed its worker {MOST_CRASHES} times. Check its memory use."
            return [events.Finished(job=j.job.id, attempt=j.attempt, error=error) for j in crashed]
        if not state.stopping or state.running():
            return []
        if any(job.job.kind == "refit" and state.may_start(job) for job in state.open.values()):
            return []
        return self._wind_up(state.stopping)

    def _wind_up(self, reason: str) -> list[Event]:
        best, final = self.state.best, self.state.final
        if not best or not best.result:
            return [stopping.failure(self.state)]
        if not isinstance(self.state.plan, TrainingPlan) or (final and final.state == "done"):
            return [events.Ended(state="finished", reason=reason)]
        if final and final.state == "failed" and final.outcome:
            return [events.Ended(state="failed", reason=f"the export said: {final.outcome.error}")]
        if final and final.state == "queued":
            return []
        if self.state.bags:
            return [events.Queued(job=self.state.bags.job(self.state.final_id, is_final=True))]
        result, members = best.result.brief(), self.state.shortlist.members()
        job = best.job.as_final(self.state.final_id, result, members)
        return [
            events.Queued(job=job.model_copy(update={"optimism": self.state.shortlist.optimism()}))
        ]

    def propose(
        self, now: float = 0, slots: float = math.inf, workers: int = 1, rows: float = math.inf
    ) -> Event | None:
        """The next job, the end if there will be none, or None for now."""
        state = self.state
        if state.ended or state.paused or state.stopping:
            return None
        if state.retrying:
            waiting = (job.job for name, job in state.cancelled.items() if name in state.retrying)
            return next((events.Queued(job=job) for job in waiting), None)
        if self._halving:
            found = self._leftover() or self._halving.propose(self._limits(now, slots))
            if isinstance(found, Job):
                return events.Queued(job=found)
            return stopping.failure(state) if found and not state.best else found
        # A paced search's first jobs are good models, so they go before the baseline.
        job = self._leftover() or (None if state.is_paced else self._baseline())
        limits = replace(self._limits(now, slots), workers=max(1, workers), rows=rows)
        if job := job or self._next(limits) or self._baseline():
            return events.Queued(job=job)
        return None if state.open else stopping.exhausted(state)

    def _leftover(self) -> Job | None:
        jobs = (job.job for job in self.state.cancelled.values())
        return next((job for job in jobs if job.kind not in ("final", "blend")), None)

    def _baseline(self) -> Job | None:
        plan, trials = self.state.plan, self.state.settings.stop.trials
        if not isinstance(plan, TrainingPlan) or self.state.baseline or plan.grows:
            return None
        starts = [*plan.start, *plan.portfolio][:trials] if plan.search.algorithm == "auto" else []
        if plan.search.algorithm == "none" or {} in starts:  # Then the defaults are a trial.
            return None
        return Job(id=f"baseline{self.state.tag}", kind="baseline", budget=plan.search.max_budget)

    def _limits(self, now: float, slots: float) -> Limits:
        state, settings = self.state, self.state.settings
        return Limits(
            settings.stop.trials,
            settings.iterations,
            settings.stop.seconds,
            max(0, stopping.seconds_left(state, now)),
            max(1, slots),
            one_cpu=settings.queue == "cpu" and settings.resources.actors == 1,
            now=now,
        )

    def _next(self, limits: Limits) -> Job | None:
        state = self.state
        step = self.search.propose(state.trials, limits)
        if step is None:
            return None
        config, origin, parent = step.config, step.origin, None
        if config is None:
            previous = self._latest[step.trial]
            assert previous.result
            config, origin = previous.job.config, previous.job.origin
            parent = Parent(budget=previous.job.budget, result=previous.result.brief())
        keys = vars(step) | {"config": config, "origin": origin, "parent": parent}
        name = f"{step.trial}-{step.budget}{state.tag}"
        return Job(id=name, keep_threshold=state.keep_threshold, **keys)
