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
    """The densities of the good points and of the bad ones."""

    @staticmethod
    def fewest_points(space: Space) -> int:
        """Return the results that a fit needs: for each density, more than the dimensions."""
        return 2 * (len(space.choices) + 1)

    def __init__(
        self,
        space: Space,
        vectors: np.ndarray,
        losses: np.ndarray,
        rng: np.random.Generator,
        least_width: float = LEAST_WIDTH,
    ) -> None:
        # Thin the points evenly by rank, which keeps the line between good and bad where it was.
        count = min(len(losses), max(MOST_POINTS, self.fewest_points(space)))
        ranks = np.linspace(0, len(losses) - 1, count, dtype=int)
        kept = np.argsort(losses, kind="stable")[ranks]
        bohb = _fitted(space, _imputed(space, vectors[kept], rng), losses[kept], least_width)
        self.good = bohb.kde_models[0]["good"]
        self.bad = bohb.kde_models[0]["bad"]
        self._choices = space.choices
        self._candidates = bohb.num_samples
        self._widening = bohb.bw_factor

    def candidates(self, rng: np.random.Generator) -> np.ndarray:
        """Return points near the good ones, those most likely to be good first."""
        centres = self.good.data[rng.integers(len(self.good.data), size=self._candidates)]
        moved = _truncated_normal(centres, self.good.bw * self._widening, rng)
        others = np.floor(rng.random(centres.shape) * self._choices)
        switched = np.where(rng.random(centres.shape) < self.good.bw, others, centres)
        points = np.where(self._choices > 0, switched, moved)
        gain = self.log_density(self.good, points) - self.log_density(self.bad, points)
        return points[np.argsort(-gain, kind="stable")]

    def log_density(self, kde: Any, points: np.ndarray) -> np.ndarray:
        """Score points by Gaussian kernels on ranges, and Aitchison and Aitken's on choices."""
        is_range = self._choices == 0
        width = kde.bw[is_range]
        a = points[:, is_range] / width
        b = kde.data[:, is_range] / width
        # The logarithm of each of the density's kernels, at each point.
        logs = a @ b.T - 0.5 * np.square(a).sum(axis=1)[:, None] - 0.5 * np.square(b).sum(axis=1)
        logs -= np.log(width * np.sqrt(2 * np.pi)).sum()
        for column in np.flatnonzero(self._choices > 1):
            count = self._choices[column]
            # The rule of thumb can exceed the uniform kernel's width, and turn a density negative.
            spread = min(kde.bw[column], (count - 1) / count)
            is_same = points[:, column, None] == kde.data[:, column]
            logs += np.where(is_same, np.log1p(-spread), np.log(spread / (count - 1)))
        peak = logs.max(axis=1)
        return np.asarray(peak + np.log(np.exp(logs - peak[:, None]).mean(axis=1)))


def _fitted(space: Space, vectors: np.ndarray, losses: np.ndarray, least_width: float) -> BOHB:
    """Return HpBandSter's generator, with a model of these results at budget 0."""
    bohb = BOHB(space.config_space, min_bandwidth=least_width)
    # All but one point go in as history. Reporting the last one makes it fit.
    bohb.configs[0] = list(vectors[:-1])
    bohb.losses[0] = list(losses[:-1])
    last = {
        parameter.name: parameter.to_value(coordinate)
        for parameter, coordinate in zip(space.config_space.values(), vectors[-1], strict=True)
    }
    job = Job(None, config=last, budget=0)
    job.result = {"loss": losses[-1]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It uses old spellings of its libraries' calls.
        bohb.new_result(job)
    return bohb


def _truncated_normal(means: np.ndarray, width: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw from normal distributions that are cut off at 0 and 1."""
    low = special.ndtr(-means / width)
    high = special.ndtr((1 - means) / width)
    quantiles = low + rng.random(means.shape) * (high - low)
    return np.asarray(np.clip(means + width * special.ndtri(quantiles), 0, 1))


def _imputed(space: Space, vectors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give an inactive dimension a value from a point where it is active, as BOHB does."""
    fallback = space.sample(rng, len(vectors))
    for index, column in enumerate(vectors.T):
        is_inactive = np.isnan(column)
        donors = fallback[:, index] if is_inactive.all() else column[~is_inactive]
        column[is_inactive] = rng.choice(donors, is_inactive.sum())
    return vectors
