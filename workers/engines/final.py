"""Cut the best checkpoint down to its best round, and score the test set with it."""

from coord import boosters, checkpoints, metrics
from workers import data
from workers.assignment import Assignment, Orders, Report


def execute(task: Assignment, orders: Orders) -> Report:
    training, parent, store = task.plan.training, task.job.parent, data.store_at(task.store)
    assert training and parent and parent.result.model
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
