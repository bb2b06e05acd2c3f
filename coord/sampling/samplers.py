"""Draw new configurations: at random, from a grid, or from BOHB's model. None is drawn twice."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from coord.sampling import grid
from coord.sampling.space import Space, identity
from coord.schema import Config, Origin, Plan

if TYPE_CHECKING:
    from coord.sampling.density import Density

RANDOM_FRACTION = 1 / 3
FLOOR = 2.5  # Over the number of results: the narrowest kernel that `bo_kde` may have.
# After this many draws in a row that are old or forbidden, the space is gone through in order.
MOST_DRAWS = 300
FINEST_GRID = 1000  # Points on a range, when that is done.
MOST_LOOKS = 200_000


class RandomSampler:
    """`draw` suggests, `add` says that a trial was started, and `observe` gives its result."""

    def __init__(self, plan: Plan) -> None:
        self.space = Space(plan.space, plan.forbid)
        self._seed, self._start = plan.search.seed, deque(plan.start)
        self._seen: set[str] = set()
        self._grid: Iterator[Config] | None = None
        self._next: Config | None = None

    def add(self, config: Config) -> None:
        self._seen.add(identity(config))

    def observe(self, trial: int, config: Config, level: int, loss: float | None) -> None:
        """Losses at one level are comparable. A higher level is more trustworthy."""

    def draw(self, trial: int) -> tuple[Config, Origin] | None:
        """None when the space is used up."""
        while self._start and identity(self._start[0]) in self._seen:
            self._start.popleft()
        if self._start:
            return self._start[0], "user"
        # Seeded by the trial, so that a restarted coordinator needs no generator state.
        return self._draw(trial, np.random.default_rng([self._seed, trial]))

    def _draw(self, trial: int, rng: np.random.Generator) -> tuple[Config, Origin] | None:
        config = self._first_new(self.space.sample(rng, 1)[0] for _ in range(MOST_DRAWS))
        if config is None:
            sizes = (dimension.size or FINEST_GRID for dimension in self.space.dimensions.values())
            config = self._next_on_grid(min(MOST_LOOKS, max(2, *sizes)))
        return None if config is None else (config, "random")

    def _first_new(self, vectors: Iterable[np.ndarray]) -> Config | None:
        configs = filter(self.space.allows, map(self.space.config, vectors))
        return next((config for config in configs if identity(config) not in self._seen), None)

    def _next_on_grid(self, points: int | None) -> Config | None:
        self._grid = self._grid or grid.configs(self.space.dimensions, self.space.forbid, points)
        while self._next is None or identity(self._next) in self._seen:
            if (config := next(self._grid, None)) is None:
                return None
            self._next = config
        return self._next


class GridSampler(RandomSampler):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._points = plan.search.points

    def _draw(self, trial: int, rng: np.random.Generator) -> tuple[Config, Origin] | None:
        config = self._next_on_grid(self._points)
        return None if config is None else (config, "user")


class ModelSampler(RandomSampler):
    def __init__(self, plan: Plan) -> None:
        # HpBandSter takes seconds to import. Better now, while no slot waits for a draw.
        from coord.sampling import density

        super().__init__(plan)
        self._model, self._initial_trials = density, plan.search.initial_trials or 0
        self._levels: dict[int, dict[int, tuple[Config, float]]] = defaultdict(dict)
        self._has_floor = plan.search.algorithm == "bo_kde"
        self._vectors: dict[int, np.ndarray] = {}
        self._density: Density | None = None
        self._fitted_level = self._unfitted = 0

    def observe(self, trial: int, config: Config, level: int, loss: float | None) -> None:
        self._levels[level][trial] = config, math.inf if loss is None else loss
        self._unfitted += level >= self._fitted_level

    def _draw(self, trial: int, rng: np.random.Generator) -> tuple[Config, Origin] | None:
        wants_model = trial >= self._initial_trials and rng.random() >= RANDOM_FRACTION
        if wants_model and (density := self._fit(rng)):
            config = self._first_new(density.candidates(rng))
            if config is not None:
                return config, "model"
        return super()._draw(trial, rng)

    def _least_width(self, results: int) -> float:
        """`bo_kde` has few results. Without a floor, its good density shrinks onto the first."""
        return max(self._model.LEAST_WIDTH, FLOOR / results if self._has_floor else 0)

    def _fit(self, rng: np.random.Generator) -> "Density | None":
        fewest = self._model.Density.fewest_points(self.space)
        level = max((at for at, seen in self._levels.items() if len(seen) >= fewest), default=None)
        if level is None:
            return None
        observed = self._levels[level]
        # Refitting after each 2% of growth keeps the cost of a job flat in a long study.
        if not self._density or level != self._fitted_level or self._unfitted > len(observed) // 50:
            for trial in observed.keys() - self._vectors.keys():
                self._vectors[trial] = self.space.vector(observed[trial][0])
            vectors = np.array([self._vectors[trial] for trial in observed])
            losses = np.array([loss for _, loss in observed.values()])
            least_width = self._least_width(len(losses))
            self._density = self._model.Density(self.space, vectors, losses, rng, least_width)
            self._fitted_level, self._unfitted = level, 0
        return self._density
