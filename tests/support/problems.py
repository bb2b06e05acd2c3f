"""Run an algorithm on a cheap function, through the real scheduler on a virtual clock."""

from collections.abc import Callable
from typing import Any

from coord.client import resolve
from coord.schema import Config, TrialJob, TrialResult
from coord.state import JobState
from tests.support.virtual import Simulation


def solve(
    space: Any, loss: Callable[[Config, int], float], slots: int = 1, **study: Any
) -> list[JobState]:
    """Return the jobs, in the order in which they ended. A job takes as long as its budget."""

    def trainer(job: TrialJob) -> tuple[float, TrialResult]:
        return job.budget, TrialResult(value=loss(job.config, job.budget))

    resolved = resolve({"trial": {"function": "unused:unused"}, "space": space, **study})
    simulation = Simulation(slots, trainer)
    simulation.now = 1
    state = simulation.submit(resolved.plan, resolved.settings).state
    simulation.run()
    return sorted(state.search_jobs(), key=lambda job: job.finished)
