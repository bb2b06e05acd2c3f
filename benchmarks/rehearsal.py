"""A study in one process: the real scheduler and engines, with the slots on a virtual clock.

A job is trained at once, and takes its CPU time on that clock. So two studies of two slots run
side by side on two cores, and neither disturbs the other's clock.
"""

import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from benchmarks.tables import Table
from coord import boosters, metrics
from coord.client import resolve
from coord.planning.resolve import Resolved
from coord.schema import TrainingPlan, TrialJob, TrialResult
from coord.schema.events import Order
from coord.state import StudyState
from coord.storage.store import Store
from tests.support.virtual import Simulation, with_final_stage
from workers import engines
from workers.assignment import Assignment, Orders

SLOTS = 2
GAP_SECONDS = 0.01  # Between one job and the next, on a real worker.
START = 1  # On the virtual clock. A time of zero would read as no time.


class Deadline(Orders):
    def __init__(self, seconds: float) -> None:
        self._deadline = time.process_time() + seconds

    @property
    def order(self) -> Order:  # type: ignore[override]
        return "stop" if time.process_time() > self._deadline else "run"


@dataclass
class Stage:
    """A table, ready for the jobs of a study of one model."""

    resolved: Resolved
    plan: TrainingPlan
    store: Store
    errors: list[str] = field(default_factory=list)

    def train(self, job: TrialJob, seconds: float) -> tuple[float, TrialResult | None]:
        """Train for at most `seconds`, and return the time taken and the result, if any."""
        job = job.model_copy(update={"keep_threshold": None})  # Every model may be tested.
        task = Assignment(uuid.uuid4().hex, self.plan, job, 1, self.store.name)
        began = time.process_time()
        try:
            result = engines.choose(task)(task, Deadline(seconds)).result
        except Exception as error:
            self.errors.append(f"{job.config}: {error}")
            result = None
        return time.process_time() - began + GAP_SECONDS, result

    def run(self, seconds: float) -> StudyState:
        """Search for `seconds`. The final stage trains nothing."""

        def trainer(job: TrialJob) -> tuple[float, TrialResult | None]:
            return self.train(job, START + seconds - simulation.now)

        simulation = Simulation(SLOTS, with_final_stage(self.plan, trainer))
        simulation.now = START
        stop = self.resolved.settings.stop.model_copy(update={"seconds": seconds})
        state = simulation.submit(self.plan, self.resolved.with_settings(stop=stop).settings).state
        simulation.run()
        return state

    def test_loss(self, result: TrialResult) -> float:
        fitted = boosters.module("lightgbm").load(self.store.read(result.model), 1)
        test = self.resolved.dataset.test
        score = metrics.METRICS[self.plan.metric].score
        return score(test.y, fitted.predict(test.x, result.best_round))


@contextmanager
def staged(table: Table) -> Iterator[Stage]:
    resolved = resolve({"data": table.data, "task": table.task, "final": {"ensemble": 1}})
    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder)
        resolved.dataset.upload(resolved.plan.training.data, store)
        yield Stage(resolved, resolved.plan, store)
