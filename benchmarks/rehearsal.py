"""A study in one process: the real scheduler and engines, with the slots on a virtual clock.

A job is trained at once, and takes its CPU time on that clock. So two studies of two slots run
side by side on two cores, and neither disturbs the other's clock.
"""

import hashlib
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.tables import Table
from coord import boosters, metrics
from coord.backend.journal import Order
from coord.client import resolve
from coord.planning.resolve import Resolved
from coord.schema.jobs import TrialJob
from coord.schema.plan import Plan
from coord.schema.results import TrialResult
from coord.state import StudyState
from coord.storage.store import Store
from tests.support.virtual import Simulation
from workers import engines
from workers.assignment import Assignment, Orders

GAP_SECONDS = 0.01  # Between one job and the next, on a real worker.


class _Deadline(Orders):
    def __init__(self, seconds: float) -> None:
        self._at = time.process_time() + seconds

    @property
    def order(self) -> Order:  # type: ignore[override]
        return "stop" if time.process_time() > self._at else "run"


@dataclass
class Stage:
    """A table, ready for jobs."""

    resolved: Resolved
    store: str
    errors: list[str] = field(default_factory=list)

    def train(self, plan: Plan, job: TrialJob, seconds: float) -> tuple[float, TrialResult | None]:
        """A job that was trained before, and was not stopped, takes the time that it took then."""
        assert plan.training
        job = job.model_copy(update={"keep_threshold": None})
        inputs = job.model_dump(include={"trial", "budget", "pruning_threshold", "parent"})
        inputs |= {"params": plan.training.choose(job.config), "seed": plan.search.seed}
        name = hashlib.sha256(json.dumps([inputs, plan.paced], sort_keys=True).encode()).hexdigest()
        if (memo := Path(self.store, name)).exists():
            took, stored = json.loads(memo.read_text())
            if took <= seconds:
                return took, TrialResult.model_validate(stored)
        task, began = Assignment(name, plan, job, 1, self.store), time.process_time()
        try:
            result = engines.choose(task)(task, _Deadline(seconds)).result
        except Exception as error:
            self.errors.append(f"{job.config}: {error}")
            result = None
        took = time.process_time() - began + GAP_SECONDS
        if result and not result.cut:
            memo.write_text(json.dumps([took, result.model_dump()]))
        return took, result

    def run(self, plan: Plan, seconds: float, slots: int = 2) -> StudyState:
        """Search for `seconds`. The final job is left out."""

        def trainer(job: TrialJob) -> tuple[float, TrialResult | None]:
            if job.kind == "final" and job.parent:
                return 0, job.parent.result
            return self.train(plan, job, seconds + 1 - simulation.now)

        simulation, settings = Simulation(slots, trainer), self.resolved.settings
        simulation.now = 1  # A time of zero would read as no time.
        stop = settings.stop.model_copy(update={"seconds": seconds})
        state = simulation.submit(plan, settings.model_copy(update={"stop": stop})).state
        simulation.run()
        return state

    def test_loss(self, result: TrialResult) -> float:
        assert self.resolved.dataset and self.resolved.dataset.test and result.model
        fitted = boosters.module("lightgbm").load(Store(self.store).read(result.model), 1)
        test, score = self.resolved.dataset.test, metrics.METRICS[self.resolved.plan.metric].score
        return score(test.y, fitted.predict(test.x, result.best_round))


@contextmanager
def staged(table: Table, work: Path | None = None, **study: object) -> Iterator[Stage]:
    """With `work`, trained jobs are kept there for later stages."""
    resolved = resolve({"data": table.data, "task": table.task, "final": {"ensemble": 1}, **study})
    assert resolved.dataset and resolved.plan.training
    with tempfile.TemporaryDirectory() as scratch:
        folder = str((work or Path(scratch)).resolve() / table.name)
        resolved.dataset.upload(resolved.plan.training.data, Store(folder))
        yield Stage(resolved, folder)
