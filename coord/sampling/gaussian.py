"""Draw configurations by expected improvement under scikit-learn's Gaussian process."""

import math
import warnings
from typing import Any

import numpy as np

from coord.sampling.protocol import Draw, Observation, Request
from coord.sampling.samplers import RandomSampler
from coord.sampling.space import identity
from coord.schema import Config, Plan

# By default, the random trials are one more than the dimensions, within these bounds.
FEWEST_INITIAL_TRIALS = 5
MOST_INITIAL_TRIALS = 10

# The model sees at most this many of the best trials, the latest and the running ones.
BEST = 100
LATEST = 50
RUNNING = 50

CANDIDATES = 400  # At random, and as many near the best trials.
PARENTS = 5  # The best trials that candidates are drawn near.
STEP_EXPONENTS = (-2.3, -0.6)  # A step from a parent is ten to a power between these.
MOST_SCALES = 12  # With more features than this, they share one length scale.
RETUNE_GROWTH = 1.2  # Tuning the kernel is most of the cost, so it waits for the results to grow.


def expected_improvement(best: float, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return by how much normal losses of that mean and spread are expected to beat `best`."""
    from scipy import special

    z = (best - mean) / spread
    density = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return np.asarray(spread * (z * special.ndtr(z) + density))


class GaussianSampler(RandomSampler):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        usual = min(MOST_INITIAL_TRIALS, max(FEWEST_INITIAL_TRIALS, len(plan.space) + 1))
        self._initial_trials = plan.search.initial_trials or usual
        self._running: dict[str, np.ndarray] = {}
        self._vectors: list[np.ndarray] = []
        self._losses: list[float] = []
        self._kernel = None
        self._results_at_tuning = 0

    def draw(self, request: Request) -> Draw | None:
        rng = request.rng(self._seed)
        if request.trial >= self._initial_trials and np.isfinite(self._losses).sum() > 1:
            config = self._first_new(self._candidates(rng))
            if config is not None:
                return Draw(config, "model")
        return self._draw_at_random(rng)

    def add(self, config: Config) -> None:
        super().add(config)
        self._running[identity(config)] = self.space.vector(config)

    def observe(self, observation: Observation) -> None:
        self._running.pop(identity(observation.config), None)
        self._vectors.append(self.space.vector(observation.config))
        self._losses.append(observation.loss)

    def _candidates(self, rng: np.random.Generator) -> np.ndarray:
        """Return vectors to try, the most promising first."""
        ranked = np.argsort(self._losses, kind="stable")
        model = self._fit(ranked)
        vectors = np.vstack([self.space.sample(rng, CANDIDATES), self._near(ranked[:PARENTS], rng)])
        active = np.where(self.space.inactive(vectors), np.nan, vectors)
        mean, spread = model.predict(self._features(active), return_std=True)
        noise = model.kernel_.k2.noise_level
        spread = np.sqrt(np.maximum(spread**2 - noise, 1e-12))
        gain = expected_improvement(model.y_train_.min(), mean, spread)
        return np.asarray(vectors[np.argsort(-gain, kind="stable")])

    def _fit(self, ranked: np.ndarray) -> Any:
        """Return a Gaussian process of the best results, the latest and the running trials."""
        from sklearn.gaussian_process import GaussianProcessRegressor

        losses = np.array(self._losses)
        kept = np.union1d(ranked[:BEST], np.arange(len(losses))[-LATEST:])
        x = self._features(np.array([self._vectors[index] for index in kept]))
        worst = losses[np.isfinite(losses)].max()
        y = _standardised(np.minimum(losses[kept], worst))  # A failure counts as the worst.
        if len(losses) >= RETUNE_GROWTH * self._results_at_tuning:
            self._kernel = _tuned_kernel(x, y)
            self._results_at_tuning = len(losses)
        model = GaussianProcessRegressor(self._kernel, optimizer=None).fit(x, y)
        if self._running:  # Each is taken to end as predicted, which leaves little to gain near it.
            running = self._features(np.array(list(self._running.values())[-RUNNING:]))
            model.fit(np.vstack([x, running]), np.concatenate([y, model.predict(running)]))
        return model

    def _features(self, vectors: np.ndarray) -> np.ndarray:
        """Return a column for each range, and for each value of a choice.

        Two values of a choice are as far apart as a range's ends. An inactive range is midway.
        """
        columns = []
        for coordinates, choices in zip(vectors.T, self.space.choices, strict=True):
            column = coordinates[:, None]
            if choices > 2:
                columns.append(np.where(column == np.arange(choices), math.sqrt(0.5), 0))
            else:
                columns.append(np.nan_to_num(column, nan=0.5))
        return np.hstack(columns)

    def _near(self, parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return vectors near those of the results at these places."""
        fresh = self.space.sample(rng, CANDIDATES)
        centres = np.array([self._vectors[index] for index in rng.choice(parents, CANDIDATES)])
        centres = np.where(np.isnan(centres), fresh, centres)
        widths = 10 ** rng.uniform(*STEP_EXPONENTS, (CANDIDATES, 1))
        moved = np.clip(centres + widths * rng.normal(size=centres.shape), 0, 1)
        switched = np.where(rng.random(centres.shape) < widths, fresh, centres)
        return np.where(self.space.choices > 0, switched, moved)


def _standardised(losses: np.ndarray) -> np.ndarray:
    gaps = losses - losses.min()
    # The logarithm keeps one terrible result from flattening the good ones.
    warped = np.log1p(gaps / (np.median(gaps) or 1))
    return np.asarray((warped - warped.mean()) / (warped.std() or 1))


def _tuned_kernel(x: np.ndarray, y: np.ndarray) -> Any:
    """Return the Matérn kernel with noise that makes these results most likely."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    features = x.shape[1]
    scales = np.full(features, 0.5) if features <= MOST_SCALES else 2.0
    size = kernels.ConstantKernel(1, constant_value_bounds=(0.05, 20))
    shape = kernels.Matern(scales, length_scale_bounds=(0.03, 20), nu=2.5)
    noise = kernels.WhiteKernel(1e-3, noise_level_bounds=(1e-6, 1))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A scale at its bound is no fault.
        return GaussianProcessRegressor(size * shape + noise).fit(x, y).kernel_
