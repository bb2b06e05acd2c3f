"""Fit a blend: its weights and calibration, and its predictions for rows that chose neither."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coord.blending import baseline, margins, weights
from coord.blending.expectation import Score
from coord.blending.weights import Margins, Weights
from coord.metrics import aims
from coord.metrics.aims import Aim
from coord.schema import TrainingPlan
from coord.schema.events import Calibration
from coord.storage import Matrix

MOST_SCORES = 15_000  # Rows times classes, in one selection.
LEAST_WEIGHT = 0.04  # A member with less is not worth its time to predict.
MOST_MEMBERS = 5
MOST_OF_BLEND = 0.7  # Of its weight.
SCALES = 1, 0.97, 1.03, 0.93, 1.07, 0.85, 1.12, 0.7, 1.2, 0.4, 0


@dataclass(frozen=True)
class Fitted:
    weights: Weights
    calibration: Calibration
    unseen: np.ndarray  # Each row's prediction, by blends that were fitted without it.


@dataclass(frozen=True)
class Fitter:
    plan: TrainingPlan
    rows: Matrix
    score: Score

    def fit(self, each: Margins, pairs: int) -> Fitted:
        """The mean of blends of random halves of the rows, which overfits less than one of all."""
        task, unit = self.plan.training.task, self.rows.units
        rng, total = np.random.default_rng(self.plan.search.seed), Counter[int]()
        unseen = np.zeros_like(max(each.values(), key=len))
        share = min(1, 2 * MOST_SCORES / unseen.size)
        for _ in range(pairs):
            place = (rng.permutation(unit.max() + 1) / (unit.max() + 1))[unit]
            for is_own, is_used in (
                (place < 0.5, place < share / 2),
                (place >= 0.5, place >= 1 - share / 2),
            ):
                used = np.flatnonzero(is_used if is_used.any() else is_own | ~is_own)
                found = self._select(each, used)
                total.update(found)
                unseen[~is_own] += weights.blended(each, found)[~is_own] / pairs
        chosen = _pruned(total, each)
        calibration = self._calibration(unseen)
        return Fitted(chosen, calibration, margins.predictions(task, unseen, calibration))

    def value(self, each: Margins, fitted: Fitted) -> float:
        """The unseen score. Rows that most of the blend has not predicted tell only how hard they
        are, by the member that has the most folds.
        """
        ranked = sorted(fitted.weights, key=lambda trial: -len(each[trial]))
        covered = np.cumsum([fitted.weights[trial] for trial in ranked])
        shared = slice(len(each[ranked[np.argmax(covered >= MOST_OF_BLEND)]]))
        longest = margins.predictions(self.plan.training.task, each[ranked[0]], fitted.calibration)
        some = self.rows.take(shared)
        harder = self.score(self.rows, longest) - self.score(some, longest[shared])
        value = self.score(some, fitted.unseen[shared]) + harder
        return value if math.isfinite(value) else self.score(self.rows, fitted.unseen)

    def ambiguity(self, each: Margins, fitted: Fitted) -> float:
        """How far the members' mean loss is above the blend's, as a share of that."""
        shared = slice(min(len(each[trial]) for trial in fitted.weights))
        rows, how = self.rows.take(shared), fitted.calibration
        some = {trial: each[trial][shared] for trial in fitted.weights}
        apart = sum(w * self._loss(rows, some[trial], how) for trial, w in fitted.weights.items())
        together = self._loss(rows, weights.blended(some, fitted.weights), how)
        return max(0, apart / together - 1) if 0 < together < math.inf else 0

    def _loss(self, rows: Matrix, blend: np.ndarray, how: Calibration | None = None) -> float:
        value = self.score(rows, margins.predictions(self.plan.training.task, blend, how))
        return self.plan.loss(value) if math.isfinite(value) else math.inf

    def _select(self, each: Margins, used: np.ndarray) -> Weights:
        rows, longest = self.rows.take(used), max(map(len, each.values()))
        some = {trial: own[used[: np.searchsorted(used, len(own))]] for trial, own in each.items()}
        # A shorter member must not pass for one that covers every row.
        some = {
            t: own for t, own in some.items() if len(own) < len(used) or len(each[t]) == longest
        }
        return weights.select(some, lambda blend: self._loss(rows, blend))

    def _calibration(self, blend: np.ndarray) -> Calibration:
        """Not where it would undo a user's margin or parameters, or where only the order counts."""
        plan, rows = self.plan, self.rows
        if plan.params or rows.margin is not None:
            return Calibration()
        data = plan.training.data
        # Folds in time order show how much too certain a refit will be of the future. A scale for
        # numbers would only learn which way their level happened to move.
        holds_for_refits = data.apart == "times" and data.classes > 0
        if not data.folds or (plan.refit and not holds_for_refits):
            return Calibration()  # It would be for other models or rows.
        return min(self._calibrations(blend), key=lambda how: self._loss(rows, blend, how))

    def _calibrations(self, blend: np.ndarray) -> Iterator[Calibration]:
        """Yield those to try for the study's metric. The first changes nothing."""
        plan, rows, aim = self.plan, self.rows, aims.of(self.plan.metric)
        if plan.metric == "logloss" or (aim and aim.kind == "mean"):
            task = plan.training.task
            mean = margins.of(task, baseline.centre(task, rows, plan.training.data.classes))
            yield from (Calibration(scale=scale, centre=mean.ravel().tolist()) for scale in SCALES)
            return
        yield Calibration()
        if aim is None:
            return
        constant = aim.best(rows.y, rows.weight)
        for scale in SCALES[1:]:
            if not aim.is_positive:
                yield Calibration(scale=scale, centre=[_centre(aim, rows, blend, scale)])
                continue
            # Stretching away from a constant could take a prediction below zero.
            yield Calibration(scale=scale, centre=[0])
            if scale < 1:
                yield Calibration(scale=scale, centre=[constant])


def _centre(aim: Aim, rows: Matrix, blend: np.ndarray, scale: float) -> float:
    """Return the centre with which the aim's share of the labels lies below the scaled blend."""
    weight = aims.relative_weights(rows.y, rows.weight) if aim.kind == "relative" else rows.weight
    return aims.quantile(rows.y - scale * blend, aim.level, weight) / (1 - scale)


def _pruned(total: Counter[int], each: Margins) -> Weights:
    whole, longest = sum(total.values()), max(map(len, each.values()))
    ranked = total.most_common()
    kept = dict(one for one in ranked[:MOST_MEMBERS] if one[1] >= LEAST_WEIGHT * whole)
    kept |= next({trial: share} for trial, share in ranked if len(each[trial]) == longest)
    return {trial: share / sum(kept.values()) for trial, share in kept.items()}
