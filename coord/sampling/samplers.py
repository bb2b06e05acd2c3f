"""Draw new configurations: at random, from a grid, or from BOHB's model. None is drawn twice."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from coord.sampling import grid
from coord.sampling.protocol import Draw, Observation, Request, Sampler
from coord.sampling.space import Space, identity
from coord.schema import Config, Plan

if TYPE_CHECKING:
    from coord.sampling.density import Density

# After this many draws in a row that are old or forbidden, the space is gone through in order.
MOST_DRAWS = 300
RANGE_POINTS = 1000  # On a range without steps, when that is done.
MOST_POINTS = 200_000  # On any range.

RANDOM_FRACTION = 1 / 3  # Of the draws, once there is a model.
WIDTH_FLOOR = 2.5  # Over the number of results: the narrowest kernel that `bo_kde` may have.
# The model is fitted again after one new result in this many, so a job's cost stays flat.
REFIT_EVERY = 50


class RandomSampler(Sampler):
    """Draws uniformly. The samplers that learn fall back on it."""

    def __init__(self, plan: Plan) -> None:
        self.space = Space(plan.space, plan.forbid)
        self._seed = plan.search.seed
        self._tried: set[str] = set()
        self._grid: Iterator[Config] | None = None
        self._grid_config: Config | None = None  # The last that `_grid` gave.

    def draw(self, request: Request) -> Draw | None:
        return self._draw_at_random(request.rng(self._seed))

    def add(self, config: Config) -> None:
        self._tried.add(identity(config))

    def is_new(self, config: Config) -> bool:
        return identity(config) not in self._tried

    def observe(self, observation: Observation) -> None:
        pass

    def _draw_at_random(self, rng: np.random.Generator) -> Draw | None:
        config = self._first_new(self.space.sample(rng, 1)[0] for _ in range(MOST_DRAWS))
        if config is None:
            sizes = [dimension.size or RANGE_POINTS for dimension in self.space.dimensions.values()]
            config = self._next_on_grid(min(MOST_POINTS, max(2, *sizes)))
        return None if config is None else Draw(config, "random")

    def _first_new(self, vectors: Iterable[np.ndarray]) -> Config | None:
        for vector in vectors:
            config = self.space.config(vector)
            if self.space.allows(config) and self.is_new(config):
                return config
        return None

    def _next_on_grid(self, points: int | None) -> Config | None:
        if self._grid is None:
            self._grid = grid.configs(self.space.dimensions, self.space.forbid, points)
        while self._grid_config is None or not self.is_new(self._grid_config):
            self._grid_config = next(self._grid, None)
            if self._grid_config is None:
                break
        return self._grid_config


class GridSampler(RandomSampler):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._points = plan.search.points

    def draw(self, request: Request) -> Draw | None:
        config = self._next_on_grid(self._points)
        return None if config is None else Draw(config, "user")


class ModelSampler(RandomSampler):
    """Draws from BOHB's model of the highest level that has enough results."""

    def __init__(self, plan: Plan) -> None:
        # HpBandSter takes seconds to import. Better now, while no slot waits for a draw.
        from coord.sampling.density import Density

        super().__init__(plan)
        self._fewest_results = Density.fewest_points(self.space)
        self._initial_trials = plan.search.initial_trials or 0
        # `bo_kde` has few results. Without a floor, its good density shrinks onto the first.
        self._width_floor = WIDTH_FLOOR if plan.search.algorithm == "bo_kde" else 0
        self._losses: dict[int, dict[int, float]] = defaultdict(dict)  # By level, and by trial.
        self._vectors: dict[int, np.ndarray] = {}  # By trial.
        self._density: Density | None = None
        self._fitted_level = 0
        self._results_since_fit = 0

    def draw(self, request: Request) -> Draw | None:
        rng = request.rng(self._seed)
        wants_model = request.trial >= self._initial_trials and rng.random() >= RANDOM_FRACTION
        density = self._fit(rng) if wants_model else None
        if density:
            config = self._first_new(density.candidates(rng))
            if config is not None:
                return Draw(config, "model")
        return self._draw_at_random(rng)

    def observe(self, observation: Observation) -> None:
        self._losses[observation.level][observation.trial] = observation.loss
        if observation.trial not in self._vectors:
            self._vectors[observation.trial] = self.space.vector(observation.config)
        if observation.level >= self._fitted_level:
            self._results_since_fit += 1

    def _fit(self, rng: np.random.Generator) -> "Density | None":
        """Return the model, fitted again if it is out of date. None if results are too few."""
        from coord.sampling.density import LEAST_WIDTH, Density

        levels = [
            level for level, losses in self._losses.items() if len(losses) >= self._fewest_results
        ]
        if not levels:
            return None
        level = max(levels)
        losses = self._losses[level]
        has_grown = self._results_since_fit > len(losses) // REFIT_EVERY
        if not self._density or level != self._fitted_level or has_grown:
            self._density = Density(
                self.space,
                vectors=np.array([self._vectors[trial] for trial in losses]),
                losses=np.array(list(losses.values())),
                rng=rng,
                least_width=max(LEAST_WIDTH, self._width_floor / len(losses)),
            )
            self._fitted_level = level
            self._results_since_fit = 0
        return self._density
