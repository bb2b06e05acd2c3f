"""Train one job on several Ray actors, each with its share of the rows.

The slot runs the training loop as it does for one actor, and each step is a call to all of them.
"""

from dataclasses import dataclass, replace

import numpy as np

from coord import boosters
from coord.boosters import Fit, Fitted, Model
from coord.errors import CoordError
from coord.schema import BoosterName, Config
from workers import teams
from workers.assignment import Orders, Report, TrainingTask
from workers.engines import data, single
from workers.engines.fits import Share
from workers.engines.run import Run
from workers.teams import PLACEMENT_SECONDS as PLACEMENT_SECONDS

# Any one of its machines may fail it, so it checkpoints more often than a job in one actor.
CHECKPOINT_SECONDS = 3


def execute(task: TrainingTask, orders: Orders) -> Report:
    plan, store = task.plan.training.data, data.store_at(task.store)
    if plan.rows < task.actors:
        raise CoordError(f"{task.actors} actors cannot share so few rows. Lower resources.actors.")
    run = Run(task, {name: data.scored(store, digest) for name, digest in plan.valid}, orders)
    run.checkpoints.at_most_every(CHECKPOINT_SECONDS)
    with teams.placed(task, run.name, orders) as team:
        before = sum(team.call("cpu_seconds"))
        report = single.train(run, Shared(team, Share(task)).start, orders)
        return replace(report, cpu_seconds=sum(team.call("cpu_seconds")) - before)


@dataclass(frozen=True)
class Shared:
    """A `Fit`."""

    team: teams.Team
    share: Share

    def start(self, name: BoosterName, params: Config, model: Model, seed: int) -> Fit:
        if any(map(params.get, _refused(name))):
            raise CoordError(f"{name} has no {' or '.join(_refused(name))} with several actors.")
        self.team.call("start", self.share, name, params, model, seed)
        return self

    @property
    def fitted(self) -> Fitted:
        return boosters.load(self.team.booster, self.team.call("save")[0], self.share.task.threads)

    def step(self) -> bool:
        return bool(self.team.call("step")[0])

    def predict(self) -> list[np.ndarray]:
        return [np.array(each) for each in self.team.call("predict")[0]]


def _refused(name: BoosterName) -> list[str]:
    """A trial may be older than the study's actors."""
    return boosters.info(name).NOT_ON_ACTORS.split()
