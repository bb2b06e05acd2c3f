"""A Gaussian process over a booster's space, which says what to try next and what it will cost.

Its kernel and mean are not fitted to the study: they come from other tables. So it is useful
from the third result on, and a suggestion takes a few milliseconds.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from coord.boosters.experience import Effect
from coord.sampling.gaussian import expected_improvement

NOISE = 0.12  # The share of a score's variance that is luck.
CANDIDATES = 300
PARENTS = 3


def scores(losses: np.ndarray) -> np.ndarray:
    """Losses on a scale that is the same for every table and metric. Failures count as worst."""
    is_known = np.isfinite(losses)
    if not is_known.any():
        return np.zeros(len(losses))
    gaps = np.where(is_known, losses, losses[is_known].max()) - losses[is_known].min()
    # The logarithm keeps one terrible result from flattening the good ones.
    warped = np.log1p(gaps / (np.median(gaps) or gaps.mean() or 1))
    return np.asarray((warped - warped.mean()) / (warped.std() or 1))


class Surrogate:
    """Points have a coordinate from 0 to 1 for each of `effects`."""

    def __init__(self, effects: Sequence[Effect]) -> None:
        self._scale = np.sqrt([effect.relevance for effect in effects])
        self._slope = np.array([effect.slope for effect in effects])
        self._bend = np.array([effect.bend for effect in effects])

    def kernel(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Matérn 5/2, plus a constant for the table's own level."""
        a, b = a * self._scale, b * self._scale
        squares = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
        distance = np.sqrt(5 * np.maximum(squares, 0))
        return np.asarray(1 + 1.5 * (1 + distance + distance**2 / 3) * np.exp(-distance))

    def expected(self, points: np.ndarray) -> np.ndarray:
        return np.asarray((points - 0.5) @ self._slope + np.square(points - 0.5) @ self._bend)

    def factor(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.cholesky(self.kernel(points, points) + NOISE * np.eye(len(points)))

    def judge(
        self,
        seen: np.ndarray,
        losses: np.ndarray,
        costs: np.ndarray,
        running: np.ndarray,
        candidates: np.ndarray,
        parents: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each candidate's expected improvement on the best of `parents`, and its cost."""
        points, count = np.vstack([seen, running]), len(seen)
        lower, cross = self.factor(points), self.kernel(points, np.vstack([parents, candidates]))
        reach = linalg.solve_triangular(lower, cross, lower=True, check_finite=False)
        # Running jobs have no result yet, but will leave less to learn near them.
        spread = np.sqrt(np.maximum(2.5 - np.square(reach).sum(axis=0), 1e-9))[len(parents) :]
        mean, cost = self.expected(np.vstack([parents, candidates])), np.ones(len(candidates))
        if count:
            log_costs = np.log(costs)
            targets = np.column_stack([scores(losses) - self.expected(seen), log_costs])
            centre = targets.mean(axis=0)
            weights = linalg.solve_triangular(lower[:count, :count], targets - centre, lower=True)
            predicted = reach[:count].T @ weights + centre
            mean, cost = mean + predicted[:, 0], np.exp(predicted[len(parents) :, 1])
        return expected_improvement(mean[: len(parents)].min(), mean[len(parents) :], spread), cost

    def near(
        self, parents: np.ndarray, choices: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Points that differ from a parent in a few dimensions. `choices` is 0 for a range."""
        points = parents[rng.integers(len(parents), size=CANDIDATES)]
        changes = rng.uniform(1, 4, (CANDIDATES, 1))
        is_changed = rng.random(points.shape) < changes / points.shape[1]
        moved = np.clip(points + rng.normal(0, 0.22, points.shape), 0, 1)
        other = np.floor(rng.random(points.shape) * choices) / np.maximum(choices - 1, 1)
        return np.where(is_changed, np.where(choices > 0, other, moved), points)
