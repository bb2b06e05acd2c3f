"""A Gaussian process over a booster's space, which says what a point promises and will cost.

Its kernel and mean are not fitted to the study: they come from other tables. So it is useful
from the third result on, and a suggestion takes a few milliseconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from coord.boosters.experience import Effect
from coord.sampling.gaussian import expected_improvement

MIDDLE = 0.5  # Of a coordinate. An inactive dimension is put there.

# The parts of a score's variance.
LEVEL = 1  # The table's own, which all points share.
SHAPE = 1.5  # What depends on the point.
NOISE = 0.12  # Luck.


@dataclass(frozen=True)
class Evidence:
    """The finished trials' points, losses and costs, and the points of those that still run."""

    points: np.ndarray
    losses: np.ndarray
    costs: np.ndarray
    running: np.ndarray


def scores(losses: np.ndarray) -> np.ndarray:
    """Return losses on a scale that is the same for every table. Failures count as the worst."""
    is_known = np.isfinite(losses)
    if not is_known.any():
        return np.zeros(len(losses))
    known = losses[is_known]
    gaps = np.where(is_known, losses, known.max()) - known.min()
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
        """Return the covariances of two sets of points: Matérn 5/2, plus a constant."""
        a = a * self._scale
        b = b * self._scale
        squares = np.square(a).sum(axis=1)[:, None] + np.square(b).sum(axis=1) - 2 * a @ b.T
        distance = np.sqrt(5 * np.maximum(squares, 0))
        return np.asarray(LEVEL + SHAPE * (1 + distance + distance**2 / 3) * np.exp(-distance))

    def expected(self, points: np.ndarray) -> np.ndarray:
        """Return the scores that other tables suggest for these points."""
        offsets = points - MIDDLE
        return np.asarray(offsets @ self._slope + np.square(offsets) @ self._bend)

    def factor(self, points: np.ndarray) -> np.ndarray:
        """Return the lower Cholesky factor of the covariance of these points' scores."""
        return np.linalg.cholesky(self.kernel(points, points) + NOISE * np.eye(len(points)))

    def judge(
        self, evidence: Evidence, candidates: np.ndarray, parents: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each candidate's expected improvement on the best of `parents`, and its cost."""
        asked = np.vstack([parents, candidates])
        # Running jobs have no result yet, but will leave less to learn near them.
        tried = np.vstack([evidence.points, evidence.running])
        lower = self.factor(tried)
        covariances = self.kernel(tried, asked)
        whitened = linalg.solve_triangular(lower, covariances, lower=True, check_finite=False)
        variance = LEVEL + SHAPE - np.square(whitened).sum(axis=0)
        spread = np.sqrt(np.maximum(variance, 1e-9))

        mean = self.expected(asked)
        cost = np.ones(len(asked))
        finished = len(evidence.points)
        if finished:
            surprises = scores(evidence.losses) - self.expected(evidence.points)
            targets = np.column_stack([surprises, np.log(evidence.costs)])
            centre = targets.mean(axis=0)
            of_finished = lower[:finished, :finished]
            weights = linalg.solve_triangular(of_finished, targets - centre, lower=True)
            surprise, log_cost = (whitened[:finished].T @ weights + centre).T
            mean = mean + surprise
            cost = np.exp(log_cost)

        first = len(parents)  # The place of the first candidate.
        improvement = expected_improvement(mean[:first].min(), mean[first:], spread[first:])
        return improvement, cost[first:]
