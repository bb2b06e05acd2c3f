"""Draw a booster's next configuration near the best ones, by expected improvement and cost."""

from dataclasses import dataclass

import numpy as np

from coord.boosters import experience
from coord.sampling.protocol import Draw, Observation, Request, Sampler
from coord.sampling.space import Space, identity
from coord.schema import Config, TrainingPlan
from coordinator.search import configs
from coordinator.search.costs import Cost
from coordinator.search.samplers.surrogate import MIDDLE, Evidence, Surrogate

# The surrogate sees at most this many of the best trials, the latest and the running ones.
BEST = 64
LATEST = 32
RUNNING = 32

PARENTS = 3  # The best trials, which candidates are drawn near.
CANDIDATES = 300
CHANGES = (1, 4)  # A candidate differs from its parent in about so many dimensions.
STEP = 0.22  # Of a dimension's range.


@dataclass(frozen=True)
class _Result:
    point: np.ndarray
    loss: float
    cost: Cost


class Neighbours(Sampler):
    """It works on points, which are vectors in which a choice also runs from 0 to 1."""

    def __init__(self, plan: TrainingPlan) -> None:
        self.space = Space(plan.space)
        self._plan = plan
        names = self.space.names
        known = experience.load().effects
        effects = [known.get(configs.parameter(name), experience.Effect()) for name in names]
        self._surrogate = Surrogate(effects)
        self._one_cpu_columns = [names.index(name) for name in configs.one_cpu_only(plan)]
        self._spans = np.maximum(self.space.choices - 1, 1)  # A point times this is a vector.
        self._points: dict[str, np.ndarray] = {}  # Of each configuration that was added.
        self._results: list[_Result] = []

    def point(self, config: Config) -> np.ndarray:
        return np.asarray(np.nan_to_num(self.space.vector(config) / self._spans, nan=MIDDLE))

    def draw(self, request: Request) -> Draw | None:
        for point in self._ranked_candidates(request):
            config = self.space.config(point * self._spans)
            config = configs.all_rounded(configs.at_rate(self._plan, config, request.rate))
            if self.is_new(config):
                return Draw(config, "model")
        return None

    def add(self, config: Config) -> None:
        self._points[identity(config)] = self.point(config)

    def is_new(self, config: Config) -> bool:
        return identity(config) not in self._points

    def observe(self, observation: Observation) -> None:
        cost = Cost(observation.seconds, observation.rounds).above_zero()
        self._results.append(_Result(self._added(observation.config), observation.loss, cost))

    def _added(self, config: Config) -> np.ndarray:
        return self._points[identity(config)]

    def _ranked_candidates(self, request: Request) -> np.ndarray:
        """Return points near the best trials, those that promise most for their cost first."""
        ranked = sorted(range(len(self._results)), key=lambda place: self._results[place].loss)
        parents = self._parents(ranked, request)
        candidates = self._near(parents, request.rng(self._plan.search.seed))
        if not request.one_cpu:
            candidates[:, self._one_cpu_columns] = 0
        for points in parents, candidates:
            self._set_rate(points, request.rate)
            points[self.space.inactive(points * self._spans)] = MIDDLE
        evidence = self._evidence(ranked, request)
        improvement, cost = self._surrogate.judge(evidence, candidates, parents)
        order = -improvement / cost**request.cost_exponent
        if self._results:  # Those that cannot finish in time come last, the cheapest first.
            order = np.where(cost > request.seconds_left, cost, order)
        return np.asarray(candidates[np.argsort(order, kind="stable")])

    def _parents(self, ranked: list[int], request: Request) -> np.ndarray:
        """Return the best trials' points, or else the first running ones', or else the middle."""
        if ranked:
            return np.array([self._results[place].point for place in ranked[:PARENTS]])
        if request.running:
            return np.array([self._added(config) for config in request.running[:PARENTS]])
        return np.array([np.where(self.space.choices > 0, 0, MIDDLE)])

    def _near(self, parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return points that differ from a parent in a few dimensions."""
        choices = self.space.choices
        points = parents[rng.integers(len(parents), size=CANDIDATES)]
        changes = rng.uniform(*CHANGES, (CANDIDATES, 1))
        is_changed = rng.random(points.shape) < changes / len(choices)
        moved = np.clip(points + rng.normal(0, STEP, points.shape), 0, 1)
        switched = np.floor(rng.random(points.shape) * choices) / self._spans
        return np.where(is_changed, np.where(choices > 0, switched, moved), points)

    def _set_rate(self, points: np.ndarray, rate: float | None) -> None:
        for column, name in enumerate(self.space.names):
            if rate is not None and configs.is_rate(name):
                nearest = configs.rounded(self.space.dimensions[name].nearest(rate))
                points[:, column] = self.space.vector({name: nearest})[column]

    def _evidence(self, ranked: list[int], request: Request) -> Evidence:
        latest = range(len(self._results))[-LATEST:]
        results = [self._results[place] for place in sorted({*ranked[:BEST], *latest})]
        running = [self._added(config) for config in request.running[-RUNNING:]]
        width = len(self.space.names)
        return Evidence(
            points=np.array([result.point for result in results]).reshape(-1, width),
            losses=np.array([result.loss for result in results]),
            costs=np.array([result.cost.amount(request.is_timed) for result in results]),
            running=np.array(running).reshape(-1, width),
        )
