"""Choose the study's model, cut it down to its best round, and score the test set with it."""

from collections.abc import Callable

import numpy as np

from coord import boosters, checkpoints, matrices, metrics
from coord.events import Member, Result
from coord.matrices import Matrix
from coord.store import NotStored
from workers import data, ensemble
from workers.assignment import Assignment, Orders, Report


def execute(task: Assignment, orders: Orders) -> Report:
    training, parent, store = task.plan.training, task.job.parent, data.store_at(task.store)
    assert training and parent and parent.result.model
    if task.job.members:
        return Report(_ensemble(task, parent.result))
    best, booster = parent.result, boosters.module(training.choose(task.job.config)[0])
    fitted = booster.load(store.read(parent.result.model), task.threads)
    scores = dict(best.metrics)
    if training.data.test:
        test = data.matrix(store, training.data.test)
        predictions = fitted.predict(test.x, best.best_round)
        scores["test"] = metrics.score_all(training.task, test.y, predictions)
    key = checkpoints.model(task.study, task.job.id, task.attempt, best.best_round)
    store.write(key, fitted.save(best.best_round))
    return Report(best.model_copy(update={"metrics": scores, "model": key}))


def _ensemble(task: Assignment, best: Result) -> Result:
    """It names its members, whose checkpoints stay where they are."""
    plan, store, members = task.plan, data.store_at(task.store), task.job.members
    assert plan.training
    (name, digest), *others = plan.training.data.valid
    steering = data.matrix(store, digest)
    loaded: dict[str, boosters.Fitted] = {}

    def predict(member: Member, rows: Matrix) -> np.ndarray:
        if member.job not in loaded:
            content = store.read(str(member.result.model))
            loaded[member.job] = boosters.module(member.booster).load(content, task.threads)
        return loaded[member.job].predict(rows.x, member.result.best_round)

    def kept(member: Member) -> np.ndarray:
        try:
            content = store.read(checkpoints.predictions(str(member.result.model)))
        except NotStored:  # Several actors trained it, or it gained nothing after resuming.
            return predict(member, steering)
        return matrices.read_predictions(content, len(steering.y))

    predictions = {member.job: kept(member) for member in members}
    score = metrics.METRICS[plan.metric].score
    weights = ensemble.select(predictions, lambda p: plan.loss(score(steering.y, p)), plan.ensemble)

    def scores(rows: Matrix, of: Callable[[Member], np.ndarray]) -> dict[str, float]:
        assert plan.training
        mixed = sum(weights[m.job] * of(m) for m in members if m.job in weights)
        return metrics.score_all(plan.training.task, rows.y, np.asarray(mixed))

    found = {name: scores(steering, lambda member: predictions[member.job])}
    for other, digest in [*others, ("test", plan.training.data.test or "")]:
        if digest:
            rows = data.matrix(store, digest)
            found[other] = scores(rows, lambda member: predict(member, rows))  # noqa: B023
    changes = {"value": found[name][plan.metric], "metrics": found, "weights": weights}
    return best.model_copy(update={**changes, "model": None})
