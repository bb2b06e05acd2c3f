"""BOHB's model: HpBandSter fits its two densities, and candidates are scored here.

HpBandSter's own `get_config` hides every error behind a random sample, draws from NumPy's
global generator and scores one candidate at a time.
"""

import warnings
from typing import Any

import numpy as np
from hpbandster.core.dispatcher import Job
from hpbandster.optimizers.config_generators.bohb import BOHB
from scipy import special

from coord.sampling.space import Space

MOST_POINTS = 400
LEAST_WIDTH = 1e-3  # HpBandSter's own.


class Density:
    @staticmethod
    def fewest_points(space: Space) -> int:
        """Each of the two densities needs more points than there are dimensions."""
        return 2 * (len(space.choices) + 1)

    def __init__(
        self,
        space: Space,
        vectors: np.ndarray,
        losses: np.ndarray,
        rng: np.random.Generator,
        least_width: float = LEAST_WIDTH,
    ) -> None:
        self._choices = space.choices
        # Evenly by rank, which keeps the line between good and bad where it was.
        count = min(len(losses), max(MOST_POINTS, self.fewest_points(space)))
        kept = np.argsort(losses, kind="stable")[np.linspace(0, len(losses) - 1, count, dtype=int)]
        vectors, losses = _imputed(space, vectors[kept], rng), losses[kept]

        generator = BOHB(space.config_space, min_bandwidth=least_width)
        # All but one point go in as history. Reporting the last one makes it fit.
        generator.configs[0], generator.losses[0] = list(vectors[:-1]), list(losses[:-1])
        last = {
            name: parameter.to_value(at)
            for (name, parameter), at in zip(space.config_space.items(), vectors[-1], strict=True)
        }
        job = Job(None, config=last, budget=0)
        job.result = {"loss": losses[-1]}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It uses old spellings of its libraries' calls.
            generator.new_result(job)
        self.good, self.bad = generator.kde_models[0]["good"], generator.kde_models[0]["bad"]
        self._count, self._widening = generator.num_samples, generator.bw_factor

    def candidates(self, rng: np.random.Generator) -> np.ndarray:
        """Points near the good ones, those most likely to be good first."""
        centres = self.good.data[rng.integers(len(self.good.data), size=self._count)]
        is_choice, width = self._choices > 0, self.good.bw * self._widening
        low, high = special.ndtr(-centres / width), special.ndtr((1 - centres) / width)
        moved = centres + width * special.ndtri(low + rng.random(centres.shape) * (high - low))
        others = np.floor(rng.random(centres.shape) * self._choices)
        switched = np.where(rng.random(centres.shape) < self.good.bw, others, centres)
        points = np.where(is_choice, switched, np.clip(moved, 0, 1))
        gain = self.log_density(self.good, points) - self.log_density(self.bad, points)
        return points[np.argsort(-gain, kind="stable")]

    def log_density(self, kde: Any, points: np.ndarray) -> np.ndarray:
        """Gaussian kernels on ranges, and Aitchison and Aitken's on choices."""
        is_range = self._choices == 0
        width = kde.bw[is_range]
        a, b = points[:, is_range] / width, kde.data[:, is_range] / width
        total = a @ b.T - 0.5 * np.square(a).sum(axis=1)[:, None] - 0.5 * np.square(b).sum(axis=1)
        total -= np.log(width * np.sqrt(2 * np.pi)).sum()
        for index in np.flatnonzero(self._choices > 1):
            count = self._choices[index]
            # The rule of thumb can exceed the uniform kernel's width, and turn a density negative.
            spread = min(kde.bw[index], (count - 1) / count)
            is_same = points[:, index, None] == kde.data[:, index]
            total += np.where(is_same, np.log1p(-spread), np.log(spread / (count - 1)))
        peak = total.max(axis=1)
        return np.asarray(peak + np.log(np.exp(total - peak[:, None]).mean(axis=1)))


def _imputed(space: Space, vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give an inactive dimension a value from a point where it is active, as BOHB does."""
    fallback = space.sample(rng, len(vectors))
    for index, column in enumerate(vectors.T):
        is_inactive = np.isnan(column)
        donors = fallback[:, index] if is_inactive.all() else column[~is_inactive]
        column[is_inactive] = rng.choice(donors, is_inactive.sum())
    return vectors
