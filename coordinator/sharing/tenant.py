"""One study, as the sharing of pools sees it."""

from coord.backend import Worker
from coord.state import StudyState
from coord.state.jobs import AnyJobState
from coordinator.scheduler import Scheduler
from coordinator.sharing.paces import Paces
from coordinator.sharing.places import Place
from coordinator.sharing.room import Room
from coordinator.sharing.usage import Usage


class Tenant:
    def __init__(self, study: Scheduler, workers: list[Worker]) -> None:
        self.study = study
        self.room = Room(study.state, workers)
        self.places: dict[str, Place] = {}  # By job.
        self.last_turn = 0  # When it last got a place.
        self._paces = Paces()
        for job in study.state.jobs.values():
            self._paces.observe(study.state.plan, job)

    @property
    def state(self) -> StudyState:
        return self.study.state

    @property
    def owner(self) -> str:
        return self.state.settings.owner

    @property
    def priority(self) -> int:
        return self.state.settings.resources.priority

    def update(self, workers: list[Worker], usage: Usage, now: float) -> None:
        """Charge its owner for the time since the last call, and drop the places that are over."""
        state = self.state
        has_new_room = not self.room.is_for(state, workers)
        if has_new_room:
            self.room = Room(state, workers)
        for name, place in list(self.places.items()):
            job = place.job
            seconds = job.elapsed(job.finished or now)
            if seconds > place.charged_seconds:
                usage.charge(
                    (place.pool, self.owner), place.slots * (seconds - place.charged_seconds)
                )
                place.charged_seconds = seconds
            is_stranded = place.is_waiting and not state.may_start(job)
            if has_new_room:
                fit = self.room.fits(job).get(place.pool)
                place.fit = fit or place.fit
                is_stranded = is_stranded or (place.is_waiting and not fit)
            if place.is_over or is_stranded or state.jobs.get(name) is not job:
                self._paces.observe(state.plan, job)
                del self.places[name]
        if len(self.places) < len(state.open):
            self._adopt_running_jobs(now)

    def unplaced(self) -> list[AnyJobState]:
        """Return the jobs that the journal has as queued, and that need a place."""
        state = self.state
        if len(self.places) == len(state.open):
            return []
        jobs = [job for name, job in state.open.items() if name not in self.places]
        return [job for job in jobs if job.state == "queued" and state.may_start(job)]

    def expected_seconds(self, job: AnyJobState) -> dict[str, float]:
        """Return about how long a job would take in each pool that can run it."""
        samples = {pool: fit.workers[0] for pool, fit in self.room.fits(job).items()}
        return self._paces.seconds(self.state.plan, job.job, samples)

    def _adopt_running_jobs(self, now: float) -> None:
        """Give a place to each job that runs without one, such as an earlier leader's."""
        for job in self.state.running():
            if job.job.id in self.places:
                continue
            for pool, fit in self.room.fits(job).items():
                if job.worker in fit.names:
                    seconds = self.expected_seconds(job)[pool]
                    place = Place(job, job.attempt, pool, fit, seconds, job.elapsed(now))
                    self.places[job.job.id] = place
