"""The smaller models within a blend, each with its speed and with what it loses."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from coord.blending import expectation, speed, weights
from coord.metrics import scoring
from coord.schema.jobs import Candidate
from coord.schema.results import Option
from workers.engines.weighing import Weighing

SCORES = 20_000  # Rows times classes, by which the smaller models are told apart.
COUNTS = 1, 2, 4  # Of a member's models.
ENOUGH_FOLDS = 4  # Without a refit, fewer lose more than held-out rows can show.
# A balanced model may lose these shares: of the way to the untuned booster, and of the loss.
ALLOWED_OF_THE_WAY, ALLOWED_OF_THE_LOSS = 0.1, 0.01

Counts = dict[int, int]  # Of models, by trial.


@dataclass(frozen=True)
class Point:
    option: Option
    excess: float  # Over the whole blend's loss, in the metric that guides the study.
    estimate: float  # As `Weighing` has it, and no better than the whole blend's.


class Front:
    def __init__(self, whole: Weighing, untuned: Candidate | None) -> None:
        self.whole = whole
        self._guide = scoring.guide(whole.plan)
        self._guide_score = scoring.pooled(self._guide, whole.task.code_folders)
        count = SCORES * len(whole.rows.y) // whole.fitted.unseen.size
        self._margins = {trial: own[:count] for trial, own in whole.unbiased.items()}
        self._predicted = cache(self._predict)
        self._scores = cache(self._score)
        self._members = tuple(whole.model_counts)
        far_end = untuned.trial if untuned and untuned.trial in self._margins else self._members[0]
        by_whole = self._predicted(self._members)
        self._loss = abs(self._guide_score(whole.rows.take(slice(len(by_whole))), by_whole))
        way = max(0, self._excess((far_end,)))
        self._allowed_excess = min(ALLOWED_OF_THE_WAY * way, ALLOWED_OF_THE_LOSS * self._loss)
        points = [self._point(counts) for counts in self._choices()]
        finite = (point for point in points if math.isfinite(point.excess + point.option.value))
        self._points = sorted(finite, key=lambda point: point.option.microseconds)

    def unbeaten(self) -> list[Point]:
        """Return each model that no faster one equals, the fastest first."""
        kept: list[Point] = []
        for point in self._points:
            if not kept or point.excess < kept[-1].excess:
                kept.append(point)
        return kept

    def curve(self) -> list[Option]:
        """Return the unbeaten models that lose something, and last the whole blend."""
        counts = self.whole.model_counts
        whole = next((one.option for one in self._points if one.option.models == counts), None)
        if not whole:
            return []
        losing = [point.option for point in self.unbeaten() if point.excess > 0]
        return [*(option for option in losing if option.microseconds < whole.microseconds), whole]

    def balanced(self) -> Point | None:
        """Return the fastest model that loses next to nothing."""
        return next(filter(self.loses_little, self._points), None)

    def loses_little(self, point: Point) -> bool:
        """Say whether a model is within the allowed loss, by more than the held-out rows' luck.

        Of many models, the one that passes by the least would owe the most to that luck.
        """
        counts = point.option.models
        if point.excess > self._allowed_excess or not all(map(self._is_enough, counts.items())):
            return False
        trials = tuple(counts)
        if trials == self._members:
            return True
        rows = self.whole.rows.take(self._shared(trials))
        error = expectation.error(rows, lambda part: self._excess(trials, part))
        return max(0, point.excess) + error <= self._allowed_excess

    def _choices(self) -> Iterator[Counts]:
        """Yield each trial alone, and each set of the members with a few models each."""
        shipped = self.whole.model_counts
        for trial in self.whole.candidates.keys() - shipped.keys():
            yield {trial: 1}
        for size in range(1, len(shipped) + 1):
            for trials in combinations(shipped, size):
                most = max(shipped[trial] for trial in trials)
                for count in [*(count for count in COUNTS if count < most), most]:
                    yield {trial: min(count, shipped[trial]) for trial in trials}

    def _is_enough(self, models_of_trial: tuple[int, int]) -> bool:
        trial, count = models_of_trial
        if trial not in self.whole.model_counts:
            return False
        has_refit = self.whole.candidates[trial].refit is not None
        return has_refit or count >= min(ENOUGH_FOLDS, self.whole.model_counts[trial])

    def _point(self, counts: Counts) -> Point:
        whole, trials = self.whole, tuple(counts)
        value, excess = self._scores(trials)
        bagging = whole.bagging_gain(counts)
        lost_bagging = self._loss * (whole.bagging_gain(whole.model_counts) - bagging)

        nanoseconds = sum(self._nanoseconds(trial, count) for trial, count in counts.items())
        option = speed.option(whole.plan.training.data, counts, nanoseconds, value * (1 - bagging))
        return Point(option, excess + max(0, lost_bagging), value)

    def _score(self, trials: tuple[int, ...]) -> tuple[float, float]:
        """Return what to expect of one model of each of those trials, and their `_excess`.

        The same rows choose among the parts, so one that seems to gain on the blend is lucky.
        """
        whole, shared = self.whole, self._shared(trials)
        rows = whole.rows.take(shared)
        own = whole.score(rows, self._predicted(trials)[shared])
        of_whole = whole.score(rows, self._predicted(self._members)[shared])
        lost = max(own, of_whole, key=whole.plan.loss) - of_whole
        return whole.estimate + lost, self._excess(trials)

    def _nanoseconds(self, trial: int, count: int) -> float:
        """Its first model is its refit, which has more rounds than a fold's."""
        candidate, training = self.whole.candidates[trial], self.whole.plan.training
        first_rounds = candidate.refit.rounds if candidate.refit else candidate.rounds
        all_rounds = [first_rounds] + [candidate.rounds] * (count - 1)
        return sum(speed.of_model(training, candidate.config, rounds) for rounds in all_rounds)

    def _excess(self, trials: tuple[int, ...], part: np.ndarray | slice = slice(None)) -> float:
        """Return what those trials lose against all members, on the rows that both predict."""
        shared = self._shared(trials)
        rows = self.whole.rows.take(shared).take(part)
        own, of_whole = (
            self._guide.loss(self._guide_score(rows, self._predicted(some)[shared][part]))
            for some in (trials, self._members)
        )
        return own - of_whole

    def _shared(self, trials: tuple[int, ...]) -> slice:
        return slice(min(len(self._predicted(trials)), len(self._predicted(self._members))))

    def _predict(self, trials: tuple[int, ...]) -> np.ndarray:
        shares = {trial: self.whole.fitted.weights.get(trial, 1) for trial in trials}
        return self.whole.predictions(weights.blended(self._margins, shares))
