"""Ship a student of the blend, where no part of the blend is both fast and good enough.

The student that ships has learnt from models of all rows, so no rows are left to judge it on.
Another one is judged in its place. It learns from one fold's models, on that fold's training rows.
"""

from dataclasses import dataclass

import numpy as np

from coord import boosters
from coord.blending import expectation, speed
from coord.blending.expectation import Score
from coord.metrics import scoring
from coord.portable.ensemble import Ensemble, Member
from coord.schema import DEFAULT_BOOSTER, ModelResult, TrainingPlan
from coord.schema.results import Option, StoredModel, Student
from coord.storage import Matrix, checkpoints
from coord.training import distilling
from workers.engines import data, inputs, predictions
from workers.engines.weighing import Weighing


@dataclass(frozen=True)
class Judged:
    """What the blend and its student predict for rows that neither has seen."""

    rows: Matrix
    by_blend: np.ndarray
    by_student: np.ndarray


def is_possible(whole: Weighing) -> bool:
    """It learns one number from dense rows. It would not keep to the constraints in `params`."""
    plan, rows = whole.plan, whole.validation
    if plan.max_latency_ms:  # That promises a model that was timed.
        return False
    has_one_output = plan.training.task in ("binary", "regression")
    return has_one_output and not plan.params and not rows.is_sparse and rows.margin is None


def judged_if_better(whole: Weighing, rival: Weighing | None) -> Judged | None:
    """Judge a student of the whole blend. Return None if the rival is clearly better."""
    task, trials = whole.task, [*whole.parts, *(rival or whole).parts]
    fold = min(len(whole.candidates[trial].scored) for trial in trials) - 1
    train, held = inputs.fold_rows(inputs.tables(task), whole.plan.training.data, fold)
    teacher = _of_fold(whole, fold)
    by_student = _taught(whole, teacher, train).predict(held.x)
    judged = Judged(held.labels(), teacher.predict(held.x), by_student)
    if not rival:
        return judged
    guide = scoring.guide(whole.plan)
    score = scoring.pooled(guide, task.code_folders)
    excess, error = _excess(guide, score, judged, _of_fold(rival, fold).predict(held.x))
    return judged if excess <= error else None


def in_place_of(result: ModelResult, whole: Weighing, judged: Judged) -> ModelResult:
    """Train the student that ships, and return the whole blend's result as it is for that."""
    task, plan = whole.task, whole.plan
    teacher = predictions.ensemble(task, whole.shipped(), whole.fitted.calibration)
    fitted = _taught(whole, teacher, inputs.tables(task).all_rows(plan.training.data))
    content, rounds = fitted.save(), distilling.ROUNDS
    key = checkpoints.model(task.study, task.job.id, task.attempt, rounds, content)
    data.store_at(task.store).write(key, content)
    model = StoredModel(job=task.job.id, key=key, rounds=rounds, trained_rounds=rounds)

    metrics = dict(result.metrics)
    member = Member(DEFAULT_BOOSTER, 1, fitted)
    for name in plan.training.data.other_sets:
        labels = predictions.labels(task, name)
        scorer = scoring.Scorer(plan, labels, task.code_folders, whole.threshold)
        metrics[name] = scorer.all(predictions.of_set(task, member, name))
    params = distilling.params(plan.training)
    changes = {"student": Student(model=model, params=params), "metrics": metrics}
    return result.model_copy(update=changes | _expectations(result, whole, judged))


def errors_ratio(judged: Judged) -> float:
    """Return how many times as large as the blend's the student's errors are, and at least 1."""
    by_blend = np.abs(judged.rows.y - judged.by_blend).mean()
    return max(1, np.abs(judged.rows.y - judged.by_student).mean() / by_blend) if by_blend else 1


def _excess(
    plan: TrainingPlan, score: Score, judged: Judged, other: np.ndarray
) -> tuple[float, float]:
    """Return the student's loss less that of other predictions, and its standard error."""

    def excess(part: np.ndarray | slice) -> float:
        some = judged.rows.take(part)
        return plan.loss(score(some, judged.by_student[part])) - plan.loss(score(some, other[part]))

    return excess(slice(None)), expectation.error(judged.rows, excess)


def _expectations(result: ModelResult, whole: Weighing, judged: Judged) -> dict[str, object]:
    """Move the expected score by what the student loses. It is never taken to gain."""
    plan, expected = whole.plan, result.expected
    if not expected:
        return {}
    excess, error = _excess(plan, whole.score, judged, judged.by_blend)
    value = expected.value + plan.loss(max(0, excess))
    reach = float(np.hypot(expected.high - expected.value, expectation.WIDTH * error))
    ends = {"low": value - reach, "high": value + reach}
    moved = {"value": value, "error": float(np.hypot(expected.error, error)), **ends}
    return {"expected": expected.model_copy(update=moved), "choice": _option(whole, value)}


def _option(whole: Weighing, value: float) -> Option:
    table = whole.plan.training.data
    own = boosters.kind(DEFAULT_BOOSTER).row_nanoseconds(
        table, distilling.PARAMS, distilling.ROUNDS
    )
    return speed.option(table, {}, own, value)


def _of_fold(weighing: Weighing, fold: int) -> Ensemble:
    models = []
    for trial, weight in weighing.fitted.weights.items():
        candidate = weighing.candidates[trial]
        models.append((candidate.config, candidate.scored[fold], weight))
    return predictions.ensemble(weighing.task, models, weighing.fitted.calibration)


def _taught(whole: Weighing, teacher: Ensemble, rows: Matrix) -> boosters.Fitted:
    return distilling.student(whole.plan.training, teacher.predict, rows.x, whole.task.threads)
