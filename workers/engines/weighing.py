"""Weigh candidates by their predictions for the held-out rows, and score the model that gives."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from coord.blending import expectation, margins, shipping, weights
from coord.blending.fitting import Fitter
from coord.metrics import scoring
from coord.portable import averaging
from coord.schema import ModelResult, SelectionJob, TrainingPlan
from coord.schema.jobs import Candidate
from coord.schema.results import Expected, Member, Threshold
from workers.assignment import Assignment
from workers.engines import data, predictions
from workers.engines.predictions import HELD, UNBIASED, Weighted

# The final job halves the rows several times if they are few: until it has this many scores.
FINAL_SCORES = 30_000
BAGGED_METRICS = "logloss", "rmse"  # For these, the gain from several folds' models is known.


class Weighing:
    def __init__(
        self,
        task: Assignment[TrainingPlan, SelectionJob],
        candidates: Iterable[Candidate],
        most_models: Mapping[int, int] | None = None,
    ) -> None:
        """`most_models` limits how many of a trial's models ship."""
        self.task, self.plan = task, task.plan
        self.link = margins.link_of(task.plan)
        self.candidates = {candidate.trial: candidate for candidate in candidates}
        self.unbiased = {
            trial: self._margins(candidate, UNBIASED)
            for trial, candidate in self.candidates.items()
        }
        longest = max(self.unbiased.values(), key=len)
        validation = data.scored(data.store_at(task.store), self.plan.training.data.valid[0][1])
        self.validation = validation.take(slice(len(longest)))
        self.rows = self.validation.labels()

        guide = scoring.guide(self.plan)
        self._fitter = Fitter(guide, self.rows, scoring.pooled(guide, task.code_folders))
        self._halvings = FINAL_SCORES // longest.size if task.job.is_final else 1
        self.fitted = self._fitter.fit(self.unbiased, self._halvings, task.job.extra_members)
        self.parts = shipping.parts(self.plan, self.fitted.weights, self.candidates, most_models)
        self.threshold = scoring.threshold_for(self.plan, self.rows, self.fitted.unseen)
        self.score = scoring.pooled(self.plan, task.code_folders, self.threshold)
        self._judge = Fitter(self.plan, self.rows, self.score)  # In the study's own metric.

    def result(self, untuned: Candidate | None, test_rows: int = 0) -> ModelResult:
        """Describe the model, with its scores on the held-out rows."""
        held = {trial: self._margins(self.candidates[trial], HELD) for trial in self.parts}
        predicted = self.predictions(weights.blended(held, self.fitted.weights))
        scores = self._scorer(len(predicted), self.threshold).all(predicted)
        name = self.plan.training.data.valid[0][0]
        return ModelResult(
            members=[self._member(trial, held[trial]) for trial in self.parts],
            calibration=self.fitted.calibration,
            threshold=self.threshold,
            value=scores[self.plan.metric],
            metrics={name: scores},
            untuned=self._beside(predicted, untuned, HELD),
            folds=self._fold_scores(),
            luck=self._luck_of_draws,
            expected=self._expected(untuned, test_rows),
        )

    def predictions(self, mean_margins: np.ndarray) -> np.ndarray:
        return margins.predictions(self.link, mean_margins, self.fitted.calibration)

    @cached_property
    def estimate(self) -> float:
        """The score on new rows of one fold's models, without what each choice flattered."""
        value = self._judge.value(self.unbiased, self.fitted)
        optimism = self.task.job.optimism + self._luck_of_draws
        value = self.plan.loss(self.plan.loss(value) + optimism)
        unseen = self.fitted.unseen
        return value - expectation.threshold_gain(self.plan, self.rows, unseen, self.score)

    def bagging_gain(self, counts: Mapping[int, int]) -> float:
        """Return the share of the loss that is spared by so many models of each trial."""
        if self.plan.metric not in BAGGED_METRICS or self.plan.refit:
            return 0
        shares, worth = {}, dict(counts)
        for trial in counts:
            shares[trial] = self.fitted.weights.get(trial, 1)
            if self.candidates[trial].refit:
                worth[trial] += self.plan.refit_weight - 1
        return expectation.bagging_gain(self._ambiguity, shares, worth)

    def shipped(self) -> list[Weighted]:
        """Return the models that ship."""
        return [
            (self.candidates[trial].config, part.model, self.fitted.weights[trial] * part.share)
            for trial, parts in self.parts.items()
            for part in parts
        ]

    def shipped_jobs(self) -> set[str]:
        return {model.job for _, model, _ in self.shipped()}

    @property
    def model_counts(self) -> dict[int, int]:
        """How many models ship, by trial."""
        return {trial: len(parts) for trial, parts in self.parts.items()}

    @cached_property
    def _luck_of_draws(self) -> float:
        """Return what the drawn trials may owe to the rows that chose their parents and kept them.

        Halving the rows cannot show that, since both halves had a part in it.
        """
        undrawn = {
            trial: self.unbiased[trial]
            for trial, candidate in self.candidates.items()
            if not candidate.is_drawn
        }
        if not undrawn or len(undrawn) == len(self.candidates):
            return 0
        without_draws = self._fitter.fit(undrawn, self._halvings)
        return self._judge.lucky_gain(without_draws.unseen, self.fitted.unseen)

    @cached_property
    def _ambiguity(self) -> float:
        return self._fitter.ambiguity(self.unbiased, self.fitted)

    def _margins(self, candidate: Candidate, which: str) -> np.ndarray:
        """Return a candidate's margins for the rows that it has held out."""
        by_job = [
            predictions.held_out(self.task, candidate.config, model)[which]
            for model in candidate.scored
        ]
        return averaging.to_margins(self.link, np.concatenate(by_job))

    def _scorer(self, count: int, threshold: Threshold | None) -> scoring.Scorer:
        """Return a scorer of the first held-out rows.

        A job that trains its folds together reports the mean of their scores, and its model must
        compare with that. Otherwise members have unlike folds, so the rows are scored as one set.
        """
        rows = self.rows.take(slice(count))
        if next(iter(self.candidates.values())).scored[0].fold is not None:
            rows = replace(rows, fold=None)
        return scoring.Scorer(self.plan, rows, self.task.code_folders, threshold)

    def _member(self, trial: int, held: np.ndarray) -> Member:
        candidate = self.candidates[trial]
        value = self._scorer(len(held), None).value(margins.predictions(self.link, held))
        return Member(
            trial=trial,
            job=candidate.scored[0].job,
            weight=self.fitted.weights[trial],
            value=value,
            scored_jobs=len(candidate.scored),
            parts=self.parts[trial],
            is_refit_refused=candidate.is_refit_refused,
        )

    def _fold_scores(self) -> list[float | None]:
        return [
            _if_finite(self.score(self.rows.take(fold), self.fitted.unseen[fold]))
            for fold in scoring.fold_slices(self.rows)
        ]

    def _expected(self, untuned: Candidate | None, test_rows: int) -> Expected | None:
        unseen, bagging = self.fitted.unseen, self.bagging_gain(self.model_counts)
        expected = expectation.expected(
            self.plan, self.rows, unseen, self.score, self.estimate, bagging, test_rows
        )
        if not expected:
            return None
        return expected.model_copy(update={"untuned": self._beside(unseen, untuned, UNBIASED)})

    def _beside(self, predicted: np.ndarray, other: Candidate | None, which: str) -> float | None:
        """Return another's score, moved by as much as the model's differs on the rows it lacks."""
        if not other:
            return None
        by_other = margins.predictions(self.link, self._margins(other, which))
        shared = slice(min(len(predicted), len(by_other)))
        shared_rows = self.rows.take(shared)
        move = self.score(self.rows, predicted) - self.score(shared_rows, predicted[shared])
        return _if_finite(self.score(shared_rows, by_other[shared]) + move)


def _if_finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
