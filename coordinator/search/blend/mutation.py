"""Draw a new member near one that the blend has use for."""

from collections.abc import Sequence

import numpy as np

from coord.boosters.common import RATE
from coord.sampling.space import Space, identity
from coord.schema import Config, TrainingPlan
from coord.schema.recipes import PREFIX, without_unused

CHANGES = 3  # Dimensions. A near copy of a member would add little to the blend.
STEP = 0.25  # Of a dimension's range.
FEATURES_WEIGHT = 2  # Other features make a member more unlike the rest than other parameters.
TRIES = 50


def is_rate(name: str) -> bool:
    return name.rpartition(".")[2] == RATE


class Mutation:
    def __init__(self, plan: TrainingPlan) -> None:
        self._space, self._seed = Space(plan.space), plan.search.seed
        names = self._space.names
        odds = [0 if is_rate(n) else FEATURES_WEIGHT if n.startswith(PREFIX) else 1 for n in names]
        self._odds = np.array(odds, dtype=float)
        self._is_feature = np.array([name.startswith(PREFIX) for name in names])
        self._seen: set[str] = set()

    def add(self, config: Config) -> None:
        self._seen.add(_family(config))

    def is_new(self, config: Config) -> bool:
        return _family(config) not in self._seen

    def draw(self, trial: int, parents: Sequence[tuple[Config, float]]) -> Config | None:
        """A parent is drawn by its weight. None if nothing near is new."""
        rng, space = np.random.default_rng([self._seed, trial]), self._space
        if not (free := int(np.count_nonzero(self._odds))):
            return None
        shares = np.array([weight for _, weight in parents])
        for _ in range(TRIES):
            drawn = space.sample(rng, 1)[0]
            parent = parents[rng.choice(len(parents), p=shares / shares.sum())][0]
            vector = np.where(np.isnan(own := space.vector(parent)), drawn * ~self._is_feature, own)
            at = rng.choice(len(vector), min(CHANGES, free), False, self._odds / self._odds.sum())
            near = np.clip(vector[at] + rng.normal(0, STEP, len(at)), 0, 1)
            vector[at] = np.where(space.choices[at] > 0, drawn[at], near)
            config = space.config(vector)
            config = {k: float(f"{v:.3g}") if type(v) is float else v for k, v in config.items()}
            if self.is_new(config):
                return config
        return None


def _family(config: Config) -> str:
    return identity(
        {name: value for name, value in without_unused(config).items() if not is_rate(name)}
    )
