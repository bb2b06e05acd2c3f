"""Draw a new trial near one that the model has use for, whatever its own loss."""

import numpy as np

from coord import boosters
from coord.sampling.protocol import Draw, Observation, Parent, Request, Sampler
from coord.sampling.space import Space
from coord.schema import MODEL, Config, TrainingPlan
from coord.schema.recipes import PREFIX, Wanted
from coordinator.search import configs

CHANGES = 3  # Dimensions. A near copy of a member would add little to the model.
STEP = 0.25  # Of a dimension's range.
FEATURES_ODDS = 2  # Other features make a member more unlike the rest than other parameters.
TRIES = 50


class Mutation(Sampler):
    def __init__(self, plan: TrainingPlan) -> None:
        self._plan = plan
        self._space = Space(plan.space)
        self._is_feature = np.array([name.startswith(PREFIX) for name in self._space.names])
        self._families: set[str] = set()

    def draw(self, request: Request) -> Draw | None:
        """Return a changed copy of a parent. Until there are parents, the portfolio stands in."""
        rng = request.rng(self._plan.search.seed)
        parents = request.parents or [Parent(config) for config in self._plan.portfolio]
        weights = np.array([parent.weight for parent in parents])
        for _ in range(TRIES):
            fresh = self._space.sample(rng, 1)[0]
            parent = parents[rng.choice(len(parents), p=weights / weights.sum())]
            config = self._mutate(parent.config, fresh, rng)
            if not request.one_cpu:
                config = configs.for_any_device(self._plan, config)
            if self.is_new(config) and self._is_possible(config) and request.can_afford(config):
                return Draw(configs.at_rate(self._plan, config, request.rate), "model")
        return None

    def add(self, config: Config) -> None:
        self._families.add(configs.family(config))

    def is_new(self, config: Config) -> bool:
        return configs.family(config) not in self._families

    def observe(self, observation: Observation) -> None:
        pass

    def _is_possible(self, config: Config) -> bool:
        name, _ = self._plan.training.choose(config)
        return boosters.kind(name).takes_margins or not Wanted.of(config).has_start

    def _mutate(self, parent: Config, fresh: np.ndarray, rng: np.random.Generator) -> Config:
        """Move a few of a parent's ranges, or give its choices the values of a `fresh` vector."""
        inherited = self._space.vector(parent)
        # A feature that the parent lacks stays off. Any other dimension that it lacks is drawn.
        fill = np.where(self._is_feature, 0, fresh)
        vector = np.where(np.isnan(inherited), fill, inherited)
        odds = np.array([self._odds_of_change(name, parent) for name in self._space.names])
        changes = min(CHANGES, int(np.count_nonzero(odds)))
        if not changes:
            return parent
        changed = rng.choice(len(vector), changes, replace=False, p=odds / odds.sum())
        moved = np.clip(vector[changed] + rng.normal(0, STEP, len(changed)), 0, 1)
        vector[changed] = np.where(self._space.choices[changed] > 0, fresh[changed], moved)
        return configs.all_rounded(self._space.config(vector))

    def _odds_of_change(self, name: str, parent: Config) -> float:
        training = self._plan.training
        if configs.is_rate(name):  # The request sets it.
            return 0
        if name == MODEL and training.optional:  # Those kinds have starts of their own.
            return 0
        kind = training.choose(parent)[0]
        if kind not in self._plan.space[name].when.get(MODEL, [kind]):
            return 0
        return FEATURES_ODDS if name.startswith(PREFIX) else 1
