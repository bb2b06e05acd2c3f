"""Draw configurations by expected improvement under scikit-learn's Gaussian process."""

import math
import warnings

import numpy as np

from coord.sampling.samplers import RandomSampler
from coord.sampling.space import identity
from coord.schema import Config, Origin, Plan

BEST, LATEST, RUNNING = 100, 50, 50  # The most trials of each kind that the model sees.
CANDIDATES = 400  # At random, and as many near the best trials.
MOST_SCALES = 12  # With more features than this, they share one length scale.


def expected_improvement(best: float, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    from scipy import special

    z = (best - mean) / spread
    return np.asarray(spread * (z * special.ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi)))


class GaussianSampler(RandomSampler):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._initial_trials = plan.search.initial_trials or min(10, max(5, len(plan.space) + 1))
        self._running: dict[str, np.ndarray] = {}
        self._vectors: list[np.ndarray] = []
        self._losses: list[float] = []
        self._kernel, self._tuned_at = None, 0

    def add(self, config: Config) -> None:
        super().add(config)
        self._running[identity(config)] = self.space.vector(config)

    def observe(self, trial: int, config: Config, level: int, loss: float | None) -> None:
        self._running.pop(identity(config), None)
        self._vectors.append(self.space.vector(config))
        self._losses.append(math.inf if loss is None else loss)

    def _draw(self, trial: int, rng: np.random.Generator) -> tuple[Config, Origin] | None:
        has_enough = trial >= self._initial_trials and np.isfinite(self._losses).sum() > 1
        if has_enough and (config := self._first_new(self._candidates(rng))) is not None:
            return config, "model"
        return super()._draw(trial, rng)

    def _features(self, vectors: np.ndarray) -> np.ndarray:
        """A choice becomes a column for each value. What is inactive sits in the middle."""
        columns = []
        for at, count in zip(vectors.T, self.space.choices, strict=True):
            if count > 2:
                columns.append((at[:, None] == np.arange(count)) * math.sqrt(0.5))
            else:
                columns.append(np.nan_to_num(at[:, None], nan=0.5))
        return np.hstack(columns)

    def _candidates(self, rng: np.random.Generator) -> np.ndarray:
        """The most promising first."""
        from sklearn.gaussian_process import GaussianProcessRegressor, kernels

        losses = np.array(self._losses)
        ranked = np.argsort(losses, kind="stable")
        kept = np.union1d(ranked[:BEST], np.arange(len(losses))[-LATEST:])
        x = self._features(np.array([self._vectors[index] for index in kept]))
        y = np.minimum(losses[kept], losses[np.isfinite(losses)].max())  # Failures are the worst.
        y = np.log1p((y - y.min()) / (np.median(y - y.min()) or 1))
        y = (y - y.mean()) / (y.std() or 1)
        if len(losses) >= 1.2 * self._tuned_at:  # Tuning the kernel is most of the cost.
            scales = np.full(x.shape[1], 0.5) if x.shape[1] <= MOST_SCALES else 2.0
            kernel = kernels.ConstantKernel(1, (0.05, 20)) * kernels.Matern(scales, (0.03, 20), 2.5)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # A scale at its bound is no fault.
                model = GaussianProcessRegressor(kernel + kernels.WhiteKernel(1e-3, (1e-6, 1)))
                self._kernel, self._tuned_at = model.fit(x, y).kernel_, len(losses)
        model = GaussianProcessRegressor(self._kernel, optimizer=None).fit(x, y)
        if self._running:  # Each is taken to end as predicted, which leaves little to gain near it.
            running = self._features(np.array(list(self._running.values())[-RUNNING:]))
            x, y = np.vstack([x, running]), np.concatenate([y, model.predict(running)])
            model.fit(x, y)
        vectors = np.vstack([self.space.sample(rng, CANDIDATES), self._near(ranked[:5], rng)])
        seen_as = np.where(self.space.inactive(vectors), np.nan, vectors)
        mean, spread = model.predict(self._features(seen_as), return_std=True)
        noise = model.kernel_.k2.noise_level
        spread = np.sqrt(np.maximum(spread**2 - noise, 1e-12))
        gain = expected_improvement(y.min(), mean, spread)
        return np.asarray(vectors[np.argsort(-gain, kind="stable")])

    def _near(self, best: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        fresh = self.space.sample(rng, CANDIDATES)
        centres = np.array([self._vectors[index] for index in rng.choice(best, CANDIDATES)])
        centres = np.where(np.isnan(centres), fresh, centres)
        widths = 10 ** rng.uniform(-2.3, -0.6, (CANDIDATES, 1))
        moved = np.clip(centres + widths * rng.normal(size=centres.shape), 0, 1)
        switched = np.where(rng.random(centres.shape) < widths, fresh, centres)
        return np.where(self.space.choices > 0, switched, moved)
