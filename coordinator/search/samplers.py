"""Draw new configurations: at random, or from BOHB's model. None is drawn twice."""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from coord.events import Origin
from coord.plan import Plan
from coord.record import Config
from coordinator.search.density import Density
from coordinator.search.space import Space, identity

RANDOM_FRACTION = 1 / 3
# This many repeats in a row mean that a discrete space is used up.
MOST_DRAWS = 20_000


class RandomSampler:
    def __init__(self, plan: Plan) -> None:
        self.space = Space(plan.space)
        self._seed = plan.search.seed
        self._seen: set[str] = set()
        self._exhausted = False

    def add(self, config: Config) -> None:
        self._seen.add(identity(config))

    def observe(self, trial: int, config: Config, level: int, loss: float | None) -> None:
        """Losses at one level are comparable. A higher level is more trustworthy."""

    def draw(self, trial: int) -> tuple[Config, Origin] | None:
        # Seeded by the trial, so that a restarted coordinator needs no generator state.
        return self._draw(trial, np.random.default_rng([self._seed, trial]))

    def _draw(self, trial: int, rng: np.random.Generator) -> tuple[Config, Origin] | None:
        if self._exhausted:
            return None
        config = self._first_new(self.space.sample(rng, 1)[0] for _ in range(MOST_DRAWS))
        self._exhausted = config is None
        return None if config is None else (config, "random")

    def _first_new(self, vectors: Iterable[np.ndarray]) -> Config | None:
        configs = (self.space.config(vector) for vector in vectors)
        return next((config for config in configs if identity(config) not in self._seen), None)


class ModelSampler(RandomSampler):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._initial_trials = plan.search.initial_trials or 0
        self._levels: dict[int, dict[int, tuple[Config, float]]] = defaultdict(dict)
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

    def _fit(self, rng: np.random.Generator) -> Density | None:
        fewest = Density.fewest_points(self.space)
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
            self._density = Density(self.space, vectors, losses, rng)
            self._fitted_level, self._unfitted = level, 0
        return self._density
