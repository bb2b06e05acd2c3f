"""Fit a model's weights and calibration, and predict the rows that chose neither."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from coord.blending import baseline, expectation, margins, weights
from coord.blending.expectation import Score
from coord.blending.weights import Margins, Weights
from coord.metrics import aims
from coord.metrics.aims import Aim
from coord.portable import averaging
from coord.schema import TrainingPlan
from coord.schema.results import Calibration
from coord.storage import Matrix

MOST_SCORES = 15_000  # Rows times classes, in a selection on one half.
LEAST_WEIGHT = 0.04  # A member with less is not worth its time to predict.
MOST_OF_THE_WEIGHT = 0.7  # A fold stands for the model if this much of its weight predicted it.
LUCK = 2  # So many standard errors of a gain are not credited, if the same rows chose it.
SCALES = 1, 0.97, 1.03, 0.93, 1.07, 0.85, 1.12, 0.7, 1.2, 0.4, 0


@dataclass(frozen=True)
class Fitted:
    weights: Weights  # The largest comes first.
    calibration: Calibration
    unseen: np.ndarray  # Each row's prediction, by weights that were fitted without it.


@dataclass(frozen=True)
class Fitter:
    plan: TrainingPlan
    rows: Matrix
    score: Score

    def fit(self, by_trial: Margins, halvings: int, extra_members: int = 0) -> Fitted:
        """Weigh the trials, on the rows that any of them covers.

        Those rows are halved up to `halvings` times, and at least once.
        """
        covered = max(len(own) for own in by_trial.values())
        if covered < len(self.rows.y):
            on_covered = replace(self, rows=self.rows.take(slice(covered)))
            return on_covered.fit(by_trial, halvings, extra_members)
        rules = self.plan.members
        if len(by_trial) == 1:
            [(trial, unseen)] = by_trial.items()
            chosen = {trial: 1.0}
        else:
            total, unseen = self._select_on_halves(by_trial, max(1, min(halvings, rules.halvings)))
            if rules.halvings:
                chosen = _heaviest(total, by_trial, rules.most + extra_members)
            else:
                chosen = self._select(by_trial, np.arange(len(unseen)), rules.most)
        calibration = self._calibration(unseen)
        return Fitted(chosen, calibration, self._predictions(unseen, calibration))

    def value(self, by_trial: Margins, fitted: Fitted) -> float:
        """Return the score of the unseen predictions.

        The last folds may have been predicted by only a small part of the weight. They are
        credited with what the other members gained on the first folds, less that gain's luck.
        """
        plain = self.score(self.rows, fitted.unseen)
        count, covered = len(fitted.unseen), _covered_rows(by_trial, fitted.weights)
        if covered == count:
            return plain
        longest = {
            trial: weight
            for trial, weight in fitted.weights.items()
            if len(by_trial[trial]) == count
        }
        by_longest = self._predictions(weights.blended(by_trial, longest), fitted.calibration)
        change, luck = self._change(by_longest[:covered], fitted.unseen[:covered])
        credit = self.score(self.rows, by_longest) + change - plain
        luck *= 1 - covered / count
        if not math.isfinite(credit) or abs(credit) <= luck:
            return plain
        return plain + credit - math.copysign(luck, credit)

    def lucky_gain(self, before: np.ndarray, after: np.ndarray) -> float:
        """Return the part of the loss between two sets of predictions that may be luck."""
        shared = slice(min(len(before), len(after)))
        change, luck = self._change(before[shared], after[shared])
        lucky = min(-self.plan.loss(change), luck)
        return lucky if 0 < lucky < math.inf else 0

    def ambiguity(self, by_trial: Margins, fitted: Fitted) -> float:
        """Return how far the members' mean loss is above the model's, as a share of that."""
        shared = slice(min(len(by_trial[trial]) for trial in fitted.weights))
        rows = self.rows.take(shared)
        on_shared = {trial: by_trial[trial][shared] for trial in fitted.weights}
        apart = sum(
            weight * self._loss(rows, on_shared[trial], fitted.calibration)
            for trial, weight in fitted.weights.items()
        )
        together = self._loss(rows, weights.blended(on_shared, fitted.weights), fitted.calibration)
        return max(0, apart / together - 1) if 0 < together < math.inf else 0

    def _change(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """Return how the first rows' score changes, and by how much luck could change it."""
        rows = self.rows.take(slice(len(before)))

        def change(part: np.ndarray | slice) -> float:
            some = rows.take(part)
            return self.score(some, after[part]) - self.score(some, before[part])

        return change(slice(None)), LUCK * expectation.error(rows, change)

    def _select_on_halves(
        self, by_trial: Margins, halvings: int
    ) -> tuple[Counter[int], np.ndarray]:
        """Return the sum of each half's weights, and each row's margins by the other half's."""
        rng, unit = np.random.default_rng(self.plan.search.seed), self.rows.units
        units = unit.max() + 1
        total = Counter[int]()
        unseen = np.zeros_like(max(by_trial.values(), key=len))
        used_share = min(0.5, MOST_SCORES / unseen.size)
        for _ in range(halvings):
            place = (rng.permutation(units) / units)[unit]  # From 0 to 1.
            lower = place < 0.5, place < used_share
            upper = place >= 0.5, place >= 1 - used_share
            for is_in_half, is_used in lower, upper:
                used = np.flatnonzero(is_used) if is_used.any() else np.arange(len(place))
                half_weights = self._select(by_trial, used)
                total.update(half_weights)
                mean = weights.blended(by_trial, half_weights)
                unseen[~is_in_half] += mean[~is_in_half] / halvings
        return total, unseen

    def _select(self, by_trial: Margins, used: np.ndarray, most: int | None = None) -> Weights:
        """Select on the rows at those rising places."""
        rows, on_used = self.rows.take(used), {}
        longest = max(len(own) for own in by_trial.values())
        for trial, own in by_trial.items():
            covered = used[: np.searchsorted(used, len(own))]
            # A shorter member must not pass for one that covers every row.
            if len(covered) < len(used) or len(own) == longest:
                on_used[trial] = own[covered]
        return weights.select(on_used, lambda mean: self._loss(rows, mean), most)

    def _predictions(self, mean: np.ndarray, calibration: Calibration | None) -> np.ndarray:
        return margins.predictions(margins.link_of(self.plan), mean, calibration)

    def _loss(
        self, rows: Matrix, mean: np.ndarray, calibration: Calibration | None = None
    ) -> float:
        value = self.score(rows, self._predictions(mean, calibration))
        return self.plan.loss(value) if math.isfinite(value) else math.inf

    def _calibration(self, mean: np.ndarray) -> Calibration:
        plan, data = self.plan, self.plan.training.data
        would_undo_the_users_choice = plan.params or self.rows.margin is not None
        if not plan.members.is_calibrated or would_undo_the_users_choice:
            return Calibration()
        # Folds in time order show how much too certain a refit will be of the future. A scale for
        # numbers would only learn which way their level happened to move.
        holds_for_refits = data.apart == "times" and data.classes > 0
        if not data.folds or (plan.refit and not holds_for_refits):
            return Calibration()  # It would be for other models or rows.
        options = self._calibrations(mean)
        return min(options, key=lambda calibration: self._loss(self.rows, mean, calibration))

    def _calibrations(self, mean: np.ndarray) -> Iterator[Calibration]:
        """Yield those to try for the study's metric. The first changes nothing."""
        plan, rows, aim = self.plan, self.rows, aims.of(self.plan.metric)
        if plan.metric == "logloss" or (aim and aim.kind == "mean"):
            constant = baseline.centre(plan.training.task, rows, plan.training.data.classes)
            centre = averaging.to_margins(margins.link_of(plan), constant).ravel().tolist()
            for scale in SCALES:
                yield Calibration(scale=scale, centre=centre)
            return
        yield Calibration()
        if aim is None:  # Only the order of the predictions counts.
            return
        best_constant = aim.best(rows.y, rows.weight)
        for scale in SCALES[1:]:
            if not aim.is_positive:
                yield Calibration(scale=scale, centre=[_centre(aim, rows, mean, scale)])
                continue
            # Stretching away from a constant could take a prediction below zero.
            yield Calibration(scale=scale, centre=[0])
            if scale < 1:
                yield Calibration(scale=scale, centre=[best_constant])


def _centre(aim: Aim, rows: Matrix, mean: np.ndarray, scale: float) -> float:
    """Return the centre with which the aim's share of the labels lies below the scaled mean."""
    weight = aims.relative_weights(rows.y, rows.weight) if aim.kind == "relative" else rows.weight
    return aims.quantile(rows.y - scale * mean, aim.level, weight) / (1 - scale)


def _covered_rows(by_trial: Margins, shares: Weights) -> int:
    """Return how many of the first rows were predicted by most of the weight."""
    by_length = sorted(shares, key=lambda trial: -len(by_trial[trial]))
    summed = np.cumsum([shares[trial] for trial in by_length])
    return len(by_trial[by_length[np.argmax(summed >= MOST_OF_THE_WEIGHT)]])


def _heaviest(total: Counter[int], by_trial: Margins, most: int) -> Weights:
    """Return the weights of the heaviest trials, and always of one that has the most folds."""
    ranked = total.most_common()
    least = LEAST_WEIGHT * sum(total.values())
    kept = {trial: weight for trial, weight in ranked[:most] if weight >= least}
    longest = max(len(own) for own in by_trial.values())
    with_most_folds = next(trial for trial, _ in ranked if len(by_trial[trial]) == longest)
    kept[with_most_folds] = total[with_most_folds]
    return {trial: weight / sum(kept.values()) for trial, weight in kept.items()}
