"""Run an algorithm on a cheap function, through the real scheduler on a virtual clock."""

from collections.abc import Callable
from typing import Any

from coord.client import resolve
from coord.schema.record import Config
from coord.schema.results import TrialResult
from coord.state import JobState
from tests.support.virtual import Simulation


def solve(
    space: Any, loss: Callable[[Config, int], float], slots: int = 1, **study: Any
) -> list[JobState]:
    """The jobs, in the order in which they ended. A job takes as long as its budget."""
    resolved = resolve({"trial": {"function": "unused:unused"}, "space": space, **study})
    simulation = Simulation(
        slots, lambda j: (j.budget, TrialResult(value=loss(j.config, j.budget)))
    )
    simulation.now = 1
    state = simulation.submit(resolved.plan, resolved.settings).state
    simulation.run()
    return sorted(state.search_jobs(), key=lambda job: job.finished)
