"""Weigh a blend's members by their stored predictions. The final job scores the other sets too."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from coord.blending import expectation, latency, margins, shipping, weights
from coord.blending.expectation import Score
from coord.blending.fitting import Fitter
from coord.metrics import scoring
from coord.schema import BlendPlan, Config, Result
from coord.schema.events import Blend, Candidate, Option
from coord.storage import Damaged, Matrix
from workers.assignment import Orders, Report, TrainingTask
from workers.engines import data, finishing
from workers.engines.blends import bagged, member
from workers.engines.blends.bagged import HELD, UNBIASED

FINAL_SCORES, MOST_PAIRS = 30_000, 6  # The final job fits more halves where they are small.
FRONT_SCORES = 20_000  # Rows times classes, by which the smaller blends are told apart.
HEADROOM = 0.8  # Of final.max_latency_ms, the share that a model may take when it is timed.


def execute(task: TrainingTask, orders: Orders) -> Report:
    candidates = [one for one in task.job.candidates if bagged.is_whole(task, one)]
    if not candidates:
        raise Damaged("The files of every trial are damaged. Submit the study with --replace.")
    blend = _Weighed(task, candidates)
    if task.job.kind != "final":
        return Report(blend.result({}))
    front, limit = blend.front(), task.plan.max_latency_ms
    if limit:
        blend, measured = _within(blend, front, limit)
    if lost := blend.damaged():
        rest = [one for one in candidates if one.trial not in lost]
        return execute(replace(task, job=task.job.model_copy(update={"candidates": rest})), orders)
    extras = finishing.extras(task, blend.validation, blend.fitted.unseen, blend.threshold)
    return Report(
        blend.result(extras | {"front": front, "latency_ms": measured if limit else None})
    )


class _Weighed:
    def __init__(
        self,
        task: TrainingTask,
        candidates: Iterable[Candidate],
        most: Mapping[int, int] | None = None,
    ) -> None:
        """`most` limits how many of a trial's models are shipped."""
        assert isinstance(task.plan, BlendPlan)
        self.task, self.plan, self.kind = task, task.plan, task.plan.training.task
        self.offered = {one.trial: one for one in candidates}
        self.each = {t: bagged.stacked(task, one, UNBIASED) for t, one in self.offered.items()}
        longest, plan = max(self.each.values(), key=len), self.plan.training.data
        tables, guide = data.tables(data.store_at(task.store), plan), scoring.guide(self.plan)
        self.validation = tables.validation.take(slice(len(longest)))
        self.rows, is_final = self.validation.labels(), task.job.kind == "final"
        self.fitter = Fitter(guide, self.rows, scoring.pooled(guide, task.code_folders))
        pairs = min(MOST_PAIRS, max(1, FINAL_SCORES // longest.size)) if is_final else 1
        self.fitted = self.fitter.fit(self.each, pairs)
        self.shipped = shipping.folds(
            self.fitted.weights,
            self.offered,
            self.plan.training.round_trees,
            self.plan.refit_weight,
        )
        for trial, count in (most or {}).items():
            if trial in self.shipped:
                del self.shipped[trial][count - bool(self.offered[trial].refit) :]
        self.threshold = scoring.threshold_for(self.plan, self.rows, self.fitted.unseen)
        self.score = scoring.pooled(self.plan, task.code_folders, self.threshold)

    def damaged(self) -> list[int]:
        whole = (
            bagged.is_whole(self.task, self.offered[t], own) for t, own in self.shipped.items()
        )
        return [trial for trial, is_whole in zip(self.shipped, whole, strict=True) if not is_whole]

    def result(self, extras: Config) -> Result:
        task, plan, rows, fitted, score = self.task, self.plan, self.rows, self.fitted, self.score
        held = {trial: bagged.stacked(task, self.offered[trial], HELD) for trial in fitted.weights}
        own = self._predictions(weights.blended(held, fitted.weights))
        name, how = plan.training.data.valid[0][0], (task.code_folders, self.threshold)
        scores = {name: scoring.Scorer(plan, replace(rows, fold=None), *how).all(own)}
        sizes = {}
        for other, digest in member.others(plan.training.data) if task.job.kind == "final" else ():
            its_rows = member.other_rows(data.store_at(task.store), digest)
            scores[other] = scoring.Scorer(plan, its_rows, *how).all(self._for_other(digest))
            sizes[other] = len(its_rows.y)
        bagging = self._bagging(self._counts)
        expected = expectation.expected(
            plan, rows, fitted.unseen, score, self._estimate, bagging, sizes.get("test", 0)
        )
        untuned = None
        if (plain := task.job.untuned) and bagged.is_whole(task, plain):
            its, unseen = (
                margins.predictions(self.kind, bagged.stacked(task, plain, at))
                for at in (HELD, UNBIASED)
            )
            untuned = _beside(rows, score, own, its)
            changes = {"untuned": _beside(rows, score, fitted.unseen, unseen)}
            expected = expected and expected.model_copy(update=changes)
        blend = Blend(
            weights=fitted.weights,
            shipped=self.shipped,
            calibration=fitted.calibration,
            folds=[
                _known(score(rows.take(at), fitted.unseen[at])) for at in scoring.fold_slices(rows)
            ],
            untuned=untuned,
        )
        extras = extras | {"blend": blend, "expected": expected, "threshold": self.threshold}
        return Result(value=scores[name][plan.metric], metrics=scores, **extras)

    @cached_property
    def _estimate(self) -> float:
        value = Fitter(self.plan, self.rows, self.score).value(self.each, self.fitted)
        return value - expectation.threshold_gain(
            self.plan, self.rows, self.fitted.unseen, self.score
        )

    @cached_property
    def _ambiguity(self) -> float:
        return self.fitter.ambiguity(self.each, self.fitted)

    @property
    def _counts(self) -> dict[int, int]:
        """Of the models that are shipped, by trial."""
        each = self.shipped.items()
        return {t: len(bagged.models(self.task, self.offered[t], folds)) for t, folds in each}

    def _bagging(self, models: Mapping[int, int]) -> float:
        if self.plan.metric not in ("logloss", "rmse") or self.plan.refit:
            return 0
        shares = {trial: self.fitted.weights.get(trial, 1) for trial in models}
        more = self.plan.refit_weight - 1
        worth = {t: count + more * bool(self.offered[t].refit) for t, count in models.items()}
        return expectation.bagging_gain(self._ambiguity, shares, worth)

    def _predictions(self, blend: np.ndarray) -> np.ndarray:
        return margins.predictions(self.kind, blend, self.fitted.calibration)

    def _for_other(self, digest: str) -> np.ndarray:
        each = []
        for trial, weight in self.fitted.weights.items():
            one = self.offered[trial]
            for key, share in bagged.models(self.task, one, self.shipped[trial]).items():
                found = bagged.predictions(self.task, one, key, digest)
                each.append(weight * share * margins.of(self.kind, found))
        return self._predictions(np.asarray(sum(each)))

    def front(self) -> list[Option]:
        """Each smaller blend is set beside the whole one, on the rows that it has predicted."""
        whole, size = (
            self.fitted.weights,
            FRONT_SCORES * len(self.rows.y) // self.fitted.unseen.size,
        )
        each = {trial: own[:size] for trial, own in self.each.items()}
        ours = self._predictions(weights.blended(each, whole))

        @cache
        def excess(trials: tuple[int, ...]) -> float:
            theirs = self._predictions(weights.blended(each, {t: whole.get(t, 1) for t in trials}))
            rows = self.rows.take(shared := slice(min(len(ours), len(theirs))))
            return self.score(rows, theirs[shared]) - self.score(rows, ours[shared])

        def value(models: dict[int, int]) -> float:
            return (self._estimate + excess(tuple(models))) * (1 - self._bagging(models))

        choices = latency.choices(self.offered, self._counts)
        every = latency.options(choices, self.offered, self.plan.training.data.features, value)
        return latency.front([one for one in every if math.isfinite(one.value)], self.plan.loss)

    def timed(self) -> float:
        """Milliseconds for one row."""
        overhead = latency.overhead_ms(self.plan.training.data.features)
        models = [(self.offered[trial], folds) for trial, folds in self.shipped.items()]
        return overhead + 1000 * bagged.row_seconds(self.task, models, self.validation)


def _within(whole: _Weighed, front: list[Option], limit: float) -> tuple[_Weighed, float]:
    """The best blend that is fast enough when it is timed, or else the fastest; and its time."""
    blend, ms = whole, math.inf
    likely = [one for one in front if one.ms <= 1.5 * limit] or front[:1]
    for option in reversed(likely):
        blend = _Weighed(whole.task, map(whole.offered.__getitem__, option.models), option.models)
        if blend.damaged() or (ms := blend.timed()) <= HEADROOM * limit:
            break
    return blend, ms if front else whole.timed()


def _beside(rows: Matrix, score: Score, ours: np.ndarray, theirs: np.ndarray) -> float | None:
    """Their score, moved by as much as ours differs between their rows and all rows."""
    shared = slice(min(len(ours), len(theirs)))
    some = rows.take(shared)
    return _known(score(some, theirs[shared]) + score(rows, ours) - score(some, ours[shared]))


def _known(value: float) -> float | None:
    return value if math.isfinite(value) else None
