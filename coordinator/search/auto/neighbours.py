"""Draw a booster's next configuration near the best ones, by expected improvement and cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coord import boosters
from coord.boosters import experience
from coord.boosters.common import RATE
from coord.sampling.space import Space, identity
from coord.schema import MODEL, Config, TrainingPlan
from coordinator.search.auto.surrogate import PARENTS, Surrogate

# The surrogate sees this many of the best trials, the latest and the running ones.
BEST, LATEST, RUNNING = 64, 32, 32


@dataclass(frozen=True)
class Seen:
    point: np.ndarray
    loss: float
    cost: float


class Neighbours:
    def __init__(self, plan: TrainingPlan) -> None:
        self.space, self._seed = Space(plan.space), plan.search.seed
        self._names = self.space.names
        effects, unknown = experience.load().effects, experience.Effect()
        own = [name.rpartition(".")[2] for name in self._names]
        self.surrogate = Surrogate([effects.get(name, unknown) for name in own])
        self._rates = [index for index, name in enumerate(own) if name == RATE]
        one_cpu = {n for m in plan.training.boosters for n in boosters.spaces(m).ONE_CPU_ONLY}
        self._one_cpu = [index for index, name in enumerate(own) if name in one_cpu]
        self._steps = np.maximum(self.space.choices - 1, 1)
        self._drawn: set[str] = set()

    def add(self, config: Config) -> None:
        self._drawn.add(identity(config))

    def is_new(self, config: Config) -> bool:
        return identity(config) not in self._drawn

    def point(self, config: Config) -> np.ndarray:
        return np.asarray(np.nan_to_num(self.space.vector(config) / self._steps, nan=0.5))

    def rate(self, config: Config) -> float | None:
        return next((config[n] for i in self._rates if (n := self._names[i]) in config), None)

    def at_rate(self, config: Config, rate: float) -> Config:
        """`config` with this learning rate, unless the study fixes one."""
        for name in (self._names[index] for index in self._rates):
            if name in (RATE, f"{config.get(MODEL)}.{RATE}"):
                return {**config, name: self._within(name, rate)}
        return config

    def _within(self, name: str, rate: float) -> float:
        dimension = self.space.dimensions[name]
        return float(f"{min(dimension.high or rate, max(dimension.low or rate, rate)):.3g}")

    def for_any_device(self, config: Config) -> Config:
        vector = self.space.vector(config)
        vector[self._one_cpu] = 0
        plain = self.space.config(np.nan_to_num(vector, nan=0))
        changed = {self._names[index] for index in self._one_cpu}
        return {k: plain[k] if k in changed else v for k, v in config.items() if k in plain}

    def draw(
        self,
        trial: int,
        seen: Sequence[Seen],
        running: Sequence[np.ndarray],
        rate: float,
        cost_exponent: float,
        most_cost: float,
        one_cpu: bool,
    ) -> Config | None:
        """By expected improvement over cost to that exponent. None if nothing near is new."""
        rng, width = np.random.default_rng([self._seed, trial]), len(self._names)
        ranked = sorted(range(len(seen)), key=lambda index: seen[index].loss)
        kept = [seen[i] for i in sorted({*ranked[:BEST], *range(len(seen))[-LATEST:]})]
        starts = [seen[index].point for index in ranked[:PARENTS]] or list(running[:PARENTS])
        parents = np.array(starts or [np.where(self.space.choices > 0, 0, 0.5)])
        candidates = self.surrogate.near(parents, self.space.choices, rng)
        for index in self._rates:
            name = self._names[index]
            at = self.space.vector({name: self._within(name, rate)})[index]
            parents[:, index] = candidates[:, index] = at
        if not one_cpu:
            candidates[:, self._one_cpu] = 0
        for points in parents, candidates:
            points[self.space.inactive(points * self._steps)] = 0.5
        improvement, cost = self.surrogate.judge(
            np.array([one.point for one in kept]).reshape(-1, width),
            np.array([one.loss for one in kept]),
            np.array([one.cost for one in kept]),
            np.array(running[-RUNNING:]).reshape(-1, width),
            candidates,
            parents,
        )
        # Those that cannot finish in time come last, the cheapest first.
        is_late = cost > (most_cost if kept else math.inf)
        order = np.where(is_late, cost, -improvement / cost**cost_exponent)
        for index in np.argsort(order, kind="stable"):
            config = self.at_rate(self.space.config(candidates[index] * self._steps), rate)
            config = {k: float(f"{v:.3g}") if type(v) is float else v for k, v in config.items()}
            if self.is_new(config):
                return config
        return None
