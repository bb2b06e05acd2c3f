"""What the final job adds to the model: the other sets' scores, intervals and train's profile."""

from dataclasses import replace

import numpy as np

from coord.data import train_profile
from coord.metrics import diagnostics, scoring
from coord.portable import averaging
from coord.schema import ModelResult
from coord.schema.jobs import Candidate
from coord.schema.results import Member, Part
from coord.storage import checkpoints, prediction_files
from coord.training import intervals
from workers.engines import data, inputs, predictions
from workers.engines.weighing import Weighing


def finished(weighing: Weighing, untuned: Candidate | None, widening: float = 1) -> ModelResult:
    """Return the model as it ships. Its intervals are `widening` times what its errors need."""
    task, training, unseen = weighing.task, weighing.plan.training, weighing.fitted.unseen
    labels = {name: predictions.labels(task, name) for name in training.data.other_sets}
    test_rows = len(labels["test"].y) if "test" in labels else 0
    result = weighing.result(untuned, test_rows)

    scores = dict(result.metrics)
    for name, rows in labels.items():
        scorer = scoring.Scorer(weighing.plan, rows, task.code_folders, weighing.threshold)
        scores[name] = scorer.all(_predict(weighing, name))

    held_out = prediction_files.arrays_file({"labels": weighing.rows.y, "predictions": unseen})
    data.store_at(task.store).write(checkpoints.held_out(task.study, task.job.id), held_out)
    additions = {
        "metrics": scores,
        "members": [_trimmed(weighing, member) for member in result.members],
        "diagnostics": diagnostics.of(training.task, weighing.rows, unseen, weighing.threshold),
        "profile": _store(weighing, "profile", _profile(weighing)),
        "intervals": _store(weighing, "intervals", _intervals(weighing, widening)),
    }
    return result.model_copy(update=additions)


def _predict(weighing: Weighing, name: str) -> np.ndarray:
    """Return the model's predictions for a set that is only scored."""
    mean_margins = np.zeros(1)
    for config, model, weight in weighing.shipped():
        predicted = predictions.for_other_set(weighing.task, config, model, name)
        mean_margins = mean_margins + weight * averaging.to_margins(weighing.link, predicted)
    return weighing.predictions(mean_margins)


def _trimmed(weighing: Weighing, member: Member) -> Member:
    """Store copies of the member's models that have no rounds beyond their best."""
    task, parts = weighing.task, []
    for part in member.parts:
        model = part.model
        if not model.is_trimmed:
            fitted = predictions.load(task, weighing.candidates[member.trial].config, model).fitted
            content = fitted.save(model.rounds)
            key = checkpoints.model(task.study, task.job.id, task.attempt, model.rounds, content)
            data.store_at(task.store).write(key, content)
            changes = {"key": key, "is_trimmed": True, "has_predictions": False}
            model = model.model_copy(update=changes)
        parts.append(Part(model=model, share=part.share))
    return member.model_copy(update={"parts": parts})


def _profile(weighing: Weighing) -> bytes | None:
    train = inputs.tables(weighing.task).train
    return train_profile.of(train, weighing.plan.training.data.categorical)


def _intervals(weighing: Weighing, widening: float) -> bytes | None:
    training = weighing.plan.training
    if training.task != "regression":
        return None
    rows, unseen = weighing.validation.with_dense_features(), weighing.fitted.unseen
    categorical, threads = training.data.categorical, weighing.task.threads
    fitted = intervals.fit(rows, unseen, categorical, threads)
    return intervals.save(replace(fitted, scores=[widening * score for score in fitted.scores]))


def _store(weighing: Weighing, name: str, content: bytes | None) -> str | None:
    """Store a file of the model's, if it has one, and return its key."""
    if content is None:
        return None
    task = weighing.task
    key = checkpoints.extra(task.study, task.job.id, name, content)
    data.store_at(task.store).write(key, content)
    return key
