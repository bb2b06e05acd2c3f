"""Where a job's model is trained: in its slot, or on several Ray actors that share the rows.

The slot runs the training loop either way. With actors, each step is a call to all of them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from coord import boosters
from coord.boosters import Fit, Fitted, Model
from coord.errors import CoordError
from coord.schema import BoosterName, Config
from workers.assignment import Orders
from workers.engines.fits import Share

if TYPE_CHECKING:
    from workers.engines.teams.team import Team


@dataclass(frozen=True)
class InSlot:
    share: Share

    def start(self, name: BoosterName, params: Config, model: Model, seed: int) -> Fit:
        return self.share.start(name, params, model, seed)


class OnActors:
    """Once started, it is the `Fit` too."""

    def __init__(self, team: "Team", share: Share) -> None:
        self._team, self._share = team, share

    def start(self, name: BoosterName, params: Config, model: Model, seed: int) -> Fit:
        # Planning refuses these too, but a trial may be older than the study's actors.
        refused = boosters.refused_on_actors(name)
        if any(params.get(key) for key in refused):
            raise CoordError(f"{name} has no {' or '.join(refused)} with several actors.")
        self._team.call("start", self._share, name, params, model, seed)
        return self

    @property
    def fitted(self) -> Fitted:
        content = self._team.call("save")[0]
        return boosters.load(self._team.booster, content, self._share.task.threads)

    def step(self) -> bool:
        return bool(self._team.call("step")[0])

    def predict(self) -> list[np.ndarray]:
        return [np.array(of_set) for of_set in self._team.call("predict")[0]]


Trainer = InSlot | OnActors
T = TypeVar("T")


def trained(
    share: Share, booster: BoosterName, orders: Orders, train: Callable[[Trainer, bool], T]
) -> tuple[T, float]:
    """Return what `train` does, and the CPU time of any actors.

    If an actor is lost, `train` is called again, with True as its second argument.
    """
    task = share.task
    if task.actors == 1:
        return train(InSlot(share), False), 0
    if task.plan.training.data.rows < task.actors:
        raise CoordError(f"{task.actors} actors cannot share so few rows. Lower resources.actors.")
    # It imports Ray, which `coord run` needs only here.
    from workers.engines.teams import team as teams

    with teams.started(task, booster, orders) as team:
        is_again = False
        while True:
            team.gather(orders)
            print(f"{booster}_ray has started {task.actors} actors.", flush=True)
            try:
                return train(OnActors(team, share), is_again), sum(team.call("cpu_seconds"))
            except teams.LostActor:
                print("An actor was lost.", flush=True)
                is_again = True
